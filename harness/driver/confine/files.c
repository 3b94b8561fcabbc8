/* Landlock. Its numbers are given here, since the system's headers may be older than its kernel. */
#define _GNU_SOURCE
#include "confine.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446, ASK_ABI = 1, PATH_RULE = 1 };
enum {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_FOLDER = 1 << 3,
    MAKE_DEVICE = 1 << 6 | 1 << 11,
    ALL_OF_ABI_1 = (1 << 13) - 1,
    MOVE = 1 << 13,     /* ABI 2 */
    TRUNCATE = 1 << 14, /* ABI 3 */
    SIGNALS = 1 << 1,   /* a scope of ABI 6 */
};

static int ruleset;
static uint64_t handled;

int files_begin(void)
{
    const long abi = syscall(CREATE_RULESET, NULL, 0, ASK_ABI);
    if (abi < 1)
        refuse("Landlock is not available");
    handled = ALL_OF_ABI_1 | (abi >= 2 ? MOVE : 0) | (abi >= 3 ? TRUNCATE : 0);
    const struct {
        uint64_t files, network, scopes;
    } rights = {handled, 0, abi >= 6 ? SIGNALS : 0};
    ruleset = (int)syscall(CREATE_RULESET, &rights, sizeof rights, 0);
    if (ruleset < 0)
        refuse("Landlock refused the ruleset");
    return (int)abi;
}

/* A path that is not there needs no rule. */
void files_allow(const char *path, int writable)
{
    struct stat status;
    const int file = open(path, O_PATH);
    if (file < 0 || fstat(file, &status) != 0)
        return;
    uint64_t rights = writable ? handled & ~(uint64_t)MAKE_DEVICE : EXECUTE | READ_FILE | READ_FOLDER;
    if (!S_ISDIR(status.st_mode))
        rights &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE;
    const struct __attribute__((packed)) {
        uint64_t rights;
        int32_t file;
    } rule = {rights, file};
    if (syscall(ADD_RULE, ruleset, PATH_RULE, &rule, 0) != 0)
        refuse(path);
    /* A rule is bound to an inode, and /proc keeps an inode only while it is open. */
    if (strcmp(path, "/proc/self") != 0)
        close(file);
}

void files_enforce(void)
{
    if (syscall(RESTRICT_SELF, ruleset, 0) != 0)
        refuse("Landlock refused to restrict the process");
    close(ruleset);
}
