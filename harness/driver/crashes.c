/* Prints the call stack of a crash, as files and offsets. The scheduler turns them into source lines. */
#define _GNU_SOURCE
#include "worker.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

enum { PRINTED_FRAMES = 16 };

/* The handler's own frames come before the interrupted one. A caller's address lies after its call. */
static _Unwind_Reason_Code print_frame(struct _Unwind_Context *context, void *printed)
{
    int interrupted = 0, *count = printed;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    address -= !interrupted;
    Dl_info symbol;
    struct link_map *object;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as numbers.
    if ((*count || interrupted) && dladdr1((void *)address, &symbol, (void **)&object, RTLD_DL_LINKMAP)) {
        char line[4200];
        const int len = snprintf(line, sizeof line, "\nkembench frame: %zx %.4096s\n",
                                 (size_t)(address - object->l_addr), object->l_name);
        *count += write(STDERR_FILENO, line, (size_t)len) > 0;
    }
    return *count < PRINTED_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void on_crash(int signal, siginfo_t *info, void *context)
{
    (void)context;
    /* A general protection fault of x86, which has no address. */
    static const char cause[] = "\nkembench: a misaligned vector access or a wild pointer\n";
    if (signal == SIGSEGV && info->si_code == SI_KERNEL)
        (void)!write(STDERR_FILENO, cause, sizeof cause - 1);
    int printed = 0;
    _Unwind_Backtrace(print_frame, &printed);
    raise(signal);
}

/* The sanitizers have handlers of their own, which say more. */
void report_crashes(void)
{
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    const struct sigaction report = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) {
        struct sigaction now;
        if (sigaction(crashes[i], NULL, &now) == 0 && now.sa_handler == SIG_DFL)
            sigaction(crashes[i], &report, NULL);
    }
}
