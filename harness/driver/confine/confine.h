/* The two halves of confinement. Each ends the program, with the cause, if the kernel refuses it. */
#pragma once

enum { CANNOT_CONFINE = 125 };

_Noreturn void refuse(const char *what);

/* Landlock decides which files may be used. Its ABI is the number of its features that the kernel has. */
int files_begin(void);
void files_allow(const char *path, int writable);
void files_enforce(void);

/* seccomp decides which system calls may be made. A program that writes no file gets fewer. */
void calls_enforce(int landlock_abi, int writes);
