/* A copy of a worker that has loaded its build but not yet called it is as fresh as a new worker, and costs
 * a fifth. The copy answers the requests until it is dropped, and the original then answers again. */
#define _GNU_SOURCE
#include "worker.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DROPPED = 86 };

/* A copy would lack any threads that the build has started. The worker's own are two. */
static int has_no_other_threads(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 2 + 2;
}

/* copy() -> 1 from the copy, or 0 if there can be none */
void command_copy(const message *m)
{
    (void)m;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t copy = has_no_other_threads() ? fork() : -1;
    if (copy <= 0) {
        wire_put_number(copy == 0);
        return;
    }
    int status = 0;
    while (waitpid(copy, &status, 0) < 0 && errno == EINTR)
        continue;
    /* The scheduler sees only the original, so that ends as the copy did. */
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    if (!WIFEXITED(status) || WEXITSTATUS(status) != DROPPED)
        _exit(WEXITSTATUS(status));
    wire_put_number(waitpid(-1, NULL, WNOHANG) >= 0);
}

/* drop-copy() -> whether the build has left a process behind. The original answers. */
void command_drop_copy(const message *m)
{
    (void)m;
    _exit(DROPPED);
}

/* restart(), which has no answer. The worker begins anew at other addresses, and stays confined. */
void command_restart(const message *m)
{
    (void)m;
    execv(worker_arguments[0], worker_arguments);
    fail("cannot restart the worker: %s", strerror(errno));
}
