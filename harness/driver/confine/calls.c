/* A seccomp filter that lists what is allowed. Any other call seems to be missing from the kernel, so the
 * C library falls back to an older one. Sockets are refused here, as Landlock knows them only from 6.7 on. */
#define _GNU_SOURCE
#include "confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define X86(...)     __VA_ARGS__
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define X86(...)
#else
#define UNKNOWN_ARCHITECTURE
#endif

#ifdef UNKNOWN_ARCHITECTURE
void calls_enforce(int landlock_abi, int writes)
{
    (void)landlock_abi, (void)writes;
    errno = ENOSYS;
    refuse("there is no seccomp filter for this architecture");
}
#else

/* Younger than some systems' headers, and the same on every architecture. */
enum { CLOSE_RANGE = 436, FACCESSAT2 = 439, PIDFD_OPEN = 434, PIDFD_SEND_SIGNAL = 424 };
/* The last one stands for all higher numbers too. */
enum { CALLS = 448 };

#define ALLOW               SECCOMP_RET_ALLOW
#define DENY                (SECCOMP_RET_ERRNO | EACCES)
#define PRETEND             SECCOMP_RET_ERRNO
#define ANY                 0xffffffffu

static struct sock_filter program[1024];
static unsigned short length;

static void emit(uint16_t code, uint32_t value, uint8_t skip_if_unequal)
{
    program[length++] = (struct sock_filter){code, 0, skip_if_unequal, value};
}

static void load(size_t offset)
{
    emit(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0);
}

/* By number. The rules of `answer_if` come first. */
static uint32_t answers[CALLS];

static void answer_each(uint32_t answer, const int *calls)
{
    for (; *calls >= 0; calls++)
        answers[*calls] = answer;
}

/* Emits a binary search of the numbers from `first` up to `end`. The kernel runs a new filter once for
 * every number, which takes a millisecond with a list. */
// NOLINTNEXTLINE(misc-no-recursion)
static void search(uint32_t first, uint32_t end)
{
    uint32_t changes[CALLS], count = 0;
    for (uint32_t call = first + 1; call < end; call++) {
        if (answers[call] != answers[call - 1])
            changes[count++] = call;
    }
    if (count == 0) {
        emit(BPF_RET | BPF_K, answers[first], 0);
        return;
    }
    const unsigned short jump = length;
    emit(BPF_JMP | BPF_JGE | BPF_K, changes[count / 2], 0);
    search(first, changes[count / 2]);
    program[jump].jt = (uint8_t)(length - jump - 1); /* each half has fewer than 128 changes */
    search(changes[count / 2], end);
}
#define ANSWER(answer, ...) answer_each(answer, (const int[]){__VA_ARGS__, -1})

/* Answers a call whose argument, under a mask, has the given value. Later rules get the other cases. */
static void answer_if(uint32_t answer, int call, size_t argument, uint32_t mask, uint32_t value)
{
    emit(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call, 5);
    load(offsetof(struct seccomp_data, args) + 8 * argument);
    emit(BPF_ALU | BPF_AND | BPF_K, mask, 0);
    emit(BPF_JMP | BPF_JEQ | BPF_K, value, 1);
    emit(BPF_RET | BPF_K, answer, 0);
    load(offsetof(struct seccomp_data, nr));
}

static void open_files(void)
{
    ANSWER(ALLOW, SYS_read, SYS_write, SYS_recvfrom, SYS_sendto, SYS_recvmsg, SYS_sendmsg, SYS_readv,
           SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_lseek, SYS_close, CLOSE_RANGE,
           SYS_dup, SYS_dup3, SYS_pipe2, SYS_fstat, SYS_fstatfs, SYS_fsync, SYS_fdatasync, SYS_flock,
           SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_sendfile, SYS_splice, SYS_copy_file_range,
           SYS_getdents64, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
           SYS_eventfd2, SYS_shutdown, SYS_getsockopt, SYS_getsockname, SYS_getpeername);
    X86(ANSWER(ALLOW, SYS_dup2, SYS_pipe, SYS_getdents, SYS_poll, SYS_select, SYS_epoll_wait));

    /* The owner of a file is sent signals, and could be any process. */
    answer_if(DENY, SYS_fcntl, 1, ANY, F_SETOWN);
    answer_if(DENY, SYS_fcntl, 1, ANY, F_SETOWN_EX);
    ANSWER(ALLOW, SYS_fcntl);

    const uint32_t requests[] = {TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIOCLEX, FIONCLEX};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        answer_if(ALLOW, SYS_ioctl, 1, ANY, requests[i]);
    answer_if(ALLOW, SYS_ioctl, 1, 0xff00, PERF_EVENT_IOC_ENABLE & 0xff00);
    ANSWER(SECCOMP_RET_ERRNO | ENOTTY, SYS_ioctl);
}

/* Landlock judges these. It does not judge a file's mode, dates and owner, nor truncation before ABI 3. */
static void paths(int landlock_abi, int writes)
{
    if (landlock_abi < 3) {
        answer_if(DENY, SYS_openat, 2, O_WRONLY | O_TRUNC, O_TRUNC | O_RDONLY);
        X86(answer_if(DENY, SYS_open, 1, O_WRONLY | O_TRUNC, O_TRUNC | O_RDONLY));
    } else {
        ANSWER(ALLOW, SYS_truncate);
    }
    ANSWER(ALLOW, SYS_openat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_faccessat, FACCESSAT2,
           SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_umask, SYS_mkdirat, SYS_mknodat,
           SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat);
    X86(ANSWER(ALLOW, SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir,
               SYS_mknod, SYS_unlink, SYS_rmdir, SYS_rename, SYS_link, SYS_symlink));

    const uint32_t for_builds = writes ? ALLOW : DENY;
    answer_if(DENY, SYS_fchmod, 1, 04000, 04000);
    answer_if(DENY, SYS_fchmodat, 2, 04000, 04000);
    X86(answer_if(DENY, SYS_chmod, 1, 04000, 04000));
    ANSWER(for_builds, SYS_fchmod, SYS_fchmodat, SYS_utimensat);
    X86(ANSWER(for_builds, SYS_chmod, SYS_utime, SYS_utimes));
    /* Run as root, tar and cp insist on setting owners. */
    ANSWER(PRETEND, SYS_fchown, SYS_fchownat);
    X86(ANSWER(PRETEND, SYS_chown, SYS_lchown));
    ANSWER(SECCOMP_RET_ERRNO | ENOTSUP, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr,
           SYS_llistxattr, SYS_flistxattr, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr,
           SYS_lremovexattr, SYS_fremovexattr);
}

static void this_process(void)
{
    ANSWER(ALLOW, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_times, SYS_getrusage,
           SYS_nanosleep, SYS_clock_nanosleep, SYS_setitimer, SYS_getitimer, SYS_timer_create,
           SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete, SYS_timerfd_create,
           SYS_timerfd_settime, SYS_futex, SYS_sched_yield, SYS_restart_syscall);
    ANSWER(ALLOW, SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_msync,
           SYS_mincore, SYS_mlock, SYS_munlock, SYS_membarrier, SYS_memfd_create, SYS_getrandom);
    ANSWER(ALLOW, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend,
           SYS_rt_sigpending, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_signalfd4);
    ANSWER(ALLOW, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid,
           SYS_getresuid, SYS_getgid, SYS_getegid, SYS_getresgid, SYS_getgroups, SYS_capget, SYS_uname,
           SYS_sysinfo, SYS_getcpu, SYS_getrlimit, SYS_setrlimit, SYS_getpriority, SYS_sched_getaffinity,
           SYS_sched_setaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_min,
           SYS_sched_get_priority_max, SYS_prctl, SYS_personality, SYS_set_tid_address, SYS_set_robust_list,
           SYS_rseq);
    X86(ANSWER(ALLOW, SYS_arch_prctl, SYS_getpgrp, SYS_time, SYS_alarm, SYS_pause));
    answer_if(ALLOW, SYS_prlimit64, 0, ANY, 0);
    answer_if(ALLOW, SYS_perf_event_open, 1, ANY, 0);
    /* posix_spawn sets the ids that the process already has. */
    ANSWER(PRETEND, SYS_setuid, SYS_setgid, SYS_setresuid, SYS_setresgid, SYS_setpriority);
}

static void other_processes(int landlock_abi, int writes)
{
    ANSWER(ALLOW, SYS_clone, SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid,
           PIDFD_OPEN);
    X86(ANSWER(ALLOW, SYS_fork, SYS_vfork));
    /* A worker is ended through its process group, so its children must stay in that. */
    ANSWER(writes ? ALLOW : DENY, SYS_setsid, SYS_setpgid);

    /* From ABI 6 on, Landlock keeps signals among the confined. Before, only a worker can do without. */
    answer_if(DENY, SYS_kill, 0, ANY, ANY);
    answer_if(ALLOW, SYS_kill, 0, ANY, 0);
    answer_if(ALLOW, SYS_kill, 0, ANY, (uint32_t)getpid());
    answer_if(ALLOW, SYS_tgkill, 0, ANY, (uint32_t)getpid());
    ANSWER(landlock_abi >= 6 || writes ? ALLOW : DENY, SYS_kill, SYS_tgkill, SYS_tkill, SYS_rt_sigqueueinfo,
           PIDFD_SEND_SIGNAL);

    /* A connected pair reaches nobody else. One of datagrams could send to any address. */
    answer_if(ALLOW, SYS_socketpair, 1, 0xf, SOCK_STREAM);
    answer_if(ALLOW, SYS_socketpair, 1, 0xf, SOCK_SEQPACKET);
    ANSWER(DENY, SYS_socket, SYS_socketpair, SYS_connect, SYS_bind, SYS_listen);
}

void calls_enforce(int landlock_abi, int writes)
{
    load(offsetof(struct seccomp_data, arch));
    program[length++] = (struct sock_filter){BPF_JMP | BPF_JEQ | BPF_K, 1, 0, ARCHITECTURE};
    emit(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS, 0);
    load(offsetof(struct seccomp_data, nr));
    for (size_t call = 0; call < CALLS; call++)
        answers[call] = SECCOMP_RET_ERRNO | ENOSYS;
    open_files();
    this_process();
    paths(landlock_abi, writes);
    other_processes(landlock_abi, writes);
    search(0, CALLS);

    /* Without this flag, kernels before 5.16 turn off speculative store bypass: ML-KEM reads 30% high. */
    const struct sock_fprog filter = {length, program};
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter) != 0)
        refuse("seccomp is not available");
}
#endif
