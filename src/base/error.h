/* An error says where, why and what to do. It holds its own text; only the command line prints it,
 * as "hone: FILE: CAUSE" with the remedy on the next line. */
#pragma once
#include <stdbool.h>

struct error {
    char file[1024];  /* may be empty */
    char cause[1024]; /* lower case, no full stop; names the offset or line where there is one */
    char remedy[512]; /* an instruction; may be empty */
};

__attribute__((format(printf, 4, 5), cold)) void
error_set(struct error *err, const char *file, const char *remedy, const char *cause_format, ...);

/* "cannot ACTION: <what errno says>", with a remedy to match. */
__attribute__((cold)) void error_set_errno(struct error *err, const char *file, const char *action);

/* Both are false, so that a function can `return FAIL(...)`. `file` and `remedy` may be NULL. */
#define FAIL(err, file, remedy, ...) (error_set((err), (file), (remedy), __VA_ARGS__), false)
#define FAIL_ERRNO(err, file, action) (error_set_errno((err), (file), (action)), false)
