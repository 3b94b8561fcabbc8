/* confine [-r PATH | -w PATH]... -- [COMMAND]...
 * Becomes a command that can read only the -r paths, write only the -w paths, and open no socket.
 * Without a command, it only finds out whether the kernel can do that. */
#define _GNU_SOURCE
#include "confine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

_Noreturn void refuse(const char *what)
{
    fprintf(stderr, "kembench: %s: %s\n", what, strerror(errno));
    exit(CANNOT_CONFINE);
}

int main(int argc, char **argv)
{
    static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/full"};
    const int abi = files_begin();
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++)
        files_allow(devices[i], 1);

    int at = 1, writes = 0;
    for (; at + 1 < argc && strcmp(argv[at], "--") != 0; at += 2) {
        const int writable = strcmp(argv[at], "-w") == 0;
        files_allow(argv[at + 1], writable);
        writes |= writable;
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        refuse("cannot give up new privileges");
    files_enforce();
    calls_enforce(abi, writes);
    if (at + 1 >= argc)
        return 0;
    execvp(argv[at + 1], argv + at + 1);
    fprintf(stderr, "kembench: cannot start %s: %s\n", argv[at + 1], strerror(errno));
    return 127;
}
