/* All of hone's printing: results go to standard output, and messages to standard error. */
#pragma once
#include "base/buffer.h"
#include "base/listener.h"
#include "cli/command.h"

/* The listener that commands pass to the engine. */
extern const struct listener console;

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

/* Erases the progress line, which shows only on a terminal. */
void progress_clear(void);
