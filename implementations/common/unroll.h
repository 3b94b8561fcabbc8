/* KB_UNROLL(n) goes before a loop of up to n turns. Debug builds keep the loop: instrumented and unrolled,
 * a file takes many times as long to compile. */
#ifndef KB_UNROLL_H
#define KB_UNROLL_H

#define KB_PRAGMA(text) _Pragma(#text)

#if defined(KB_DEBUG) || defined(__SANITIZE_ADDRESS__)
#define KB_UNROLL(n) KB_PRAGMA(GCC unroll 1)
#else
#define KB_UNROLL(n) KB_PRAGMA(GCC unroll n)
#endif

#endif
