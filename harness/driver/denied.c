/* Says which file or socket confinement denied a build, which seldom says so itself before it fails.
 * These functions stand in front of the C library's. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void report(int failed, const char *action, const char *what)
{
    static int reported;
    if (failed && errno == EACCES && reported++ < 5) {
        dprintf(STDERR_FILENO, "\nkembench denied: %s %.1000s\n", action, what);
        errno = EACCES;
    }
}

static FILE *open_stream(const char *function, const char *path, const char *mode)
{
    typedef FILE *opener(const char *, const char *);
    FILE *file = ((opener *)dlsym(RTLD_NEXT, function))(path, mode);
    report(!file, strpbrk(mode, "wa+") ? "writing" : "reading", path);
    return file;
}

static int open_file(const char *path, int flags, va_list rest)
{
    const int creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    const int file = openat(AT_FDCWD, path, flags, creates ? va_arg(rest, int) : 0);
    report(file < 0, (flags & O_ACCMODE) == O_RDONLY ? "reading" : "writing", path);
    return file;
}

#pragma GCC visibility push(default)

/* The symbols are named apart from the functions, since the system's headers may define those names. */
#define STAND_IN(suffix)                                                                                     \
    FILE *stand_in_fopen##suffix(const char *, const char *) __asm__("fopen" #suffix);                       \
    FILE *stand_in_fopen##suffix(const char *path, const char *mode)                                         \
    {                                                                                                        \
        return open_stream("fopen" #suffix, path, mode);                                                     \
    }                                                                                                        \
    int stand_in_open##suffix(const char *, int, ...) __asm__("open" #suffix);                               \
    int stand_in_open##suffix(const char *path, int flags, ...)                                              \
    {                                                                                                        \
        va_list rest;                                                                                        \
        va_start(rest, flags);                                                                               \
        const int file = open_file(path, flags, rest);                                                       \
        va_end(rest);                                                                                        \
        return file;                                                                                         \
    }
STAND_IN()
STAND_IN(64)

int socket(int family, int type, int protocol)
{
    int (*next)(int, int, int) = (int (*)(int, int, int))dlsym(RTLD_NEXT, "socket");
    const int file = next(family, type, protocol);
    report(file < 0, "opening", "a socket");
    return file;
}
