/* How engine code reports warnings and progress. It calls a listener and never prints; the command
 * line's listener writes to standard error. A NULL listener drops every message. */
#pragma once
#include "base/error.h"

#define PRINTF_LIKE(index) __attribute__((format(printf, index, index + 1)))

enum message_kind {
    MESSAGE_PROGRESS, /* replaces the previous one; empty text ends the progress display */
    MESSAGE_STEP,     /* progress that also belongs in a log */
    MESSAGE_NOTE,
    MESSAGE_WARNING,
    MESSAGE_VERBATIM, /* whole lines in another tool's wording, already made printable */
};

/* No member is NULL. The strings are valid only during the call. */
struct message {
    enum message_kind kind;
    const char *file, *text, *remedy;
};

struct listener {
    /* Worker threads may call it at the same time. */
    void (*receive)(void *context, const struct message *message);
    void *context;
};

PRINTF_LIKE(2) void tell_progress(const struct listener *listener, const char *format, ...);
void tell_progress_end(const struct listener *listener);
PRINTF_LIKE(2) void tell_step(const struct listener *listener, const char *format, ...);
PRINTF_LIKE(2) void tell_note(const struct listener *listener, const char *format, ...);
PRINTF_LIKE(2) void tell_warning(const struct listener *listener, const char *format, ...);
void tell_verbatim(const struct listener *listener, const char *lines);

/* Reports, as a warning, an error that the work continues after. */
void tell_error(const struct listener *listener, const struct error *err);
