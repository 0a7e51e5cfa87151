/* Everything that hone says: results on standard output, the rest on standard error. */
#pragma once
#include "base/buffer.h"
#include "base/error.h"
#include "cli/command.h"

#define PRINTF_LIKE(index) __attribute__((format(printf, index, index + 1)))

/* Writes a finished result to standard output, and frees it. */
void print_result(struct buffer *result);

/* Returns STATUS_FAILED. */
int print_error(const struct error *err);
/* For an error that the command goes on after. */
void print_error_as_warning(const struct error *err);

PRINTF_LIKE(1) void print_warning(const char *format, ...);
PRINTF_LIKE(1) void print_note(const char *format, ...);

/* Returns STATUS_USAGE. `command` may be NULL. */
PRINTF_LIKE(2) int usage_error(const struct command *command, const char *format, ...);

/* One line that the next message replaces. It shows only on a terminal. */
PRINTF_LIKE(1) void progress(const char *format, ...);
void progress_clear(void);
