#include "base/listener.h"

#include <stdarg.h>
#include <stdio.h>

static void send_message(const struct listener *listener, struct message message)
{
    if (listener)
        listener->receive(listener->context, &message);
}

__attribute__((format(printf, 3, 0))) static void send_formatted(const struct listener *listener,
                                                                 enum message_kind kind,
                                                                 const char *format,
                                                                 va_list arguments)
{
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    send_message(listener, (struct message){kind, "", text, ""});
}

void tell_progress(const struct listener *listener, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_formatted(listener, MESSAGE_PROGRESS, format, arguments);
    va_end(arguments);
}

void tell_progress_end(const struct listener *listener)
{
    send_message(listener, (struct message){MESSAGE_PROGRESS, "", "", ""});
}

void tell_step(const struct listener *listener, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_formatted(listener, MESSAGE_STEP, format, arguments);
    va_end(arguments);
}

void tell_note(const struct listener *listener, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_formatted(listener, MESSAGE_NOTE, format, arguments);
    va_end(arguments);
}

void tell_warning(const struct listener *listener, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_formatted(listener, MESSAGE_WARNING, format, arguments);
    va_end(arguments);
}

void tell_verbatim(const struct listener *listener, const char *lines)
{
    send_message(listener, (struct message){MESSAGE_VERBATIM, "", lines, ""});
}

void tell_error(const struct listener *listener, const struct error *err)
{
    send_message(listener, (struct message){MESSAGE_WARNING, err->file, err->cause, err->remedy});
}
