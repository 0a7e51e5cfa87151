#include "cli/console.h"

#include "base/memory.h"
#include "base/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char RED[] = "1;31", YELLOW[] = "1;33", BOLD[] = "1";

static bool progress_is_showing;

static bool has_terminal(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool has_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    return has_terminal() && !(refusal && *refusal);
}

static void say(const char *colour, const char *label, const char *file, const char *text,
                const char *remedy)
{
    struct buffer line = {0};
    if (has_colour())
        buffer_printf(&line, "\033[%smhone:%s\033[0m ", colour, label);
    else
        buffer_printf(&line, "hone:%s ", label);
    if (*file) {
        buffer_printable(&line, file);
        buffer_text(&line, ": ");
    }
    buffer_printable(&line, text);
    if (*remedy) {
        buffer_text(&line, "\n  ");
        buffer_printable(&line, remedy);
    }
    buffer_u8(&line, '\n');
    progress_clear();
    fflush(stdout);
    fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
}

__attribute__((format(printf, 4, 0))) static void
say_formatted(const char *colour, const char *label, const char *remedy, const char *format,
              va_list arguments)
{
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    say(colour, label, "", text, remedy);
}

void print_result(struct buffer *result)
{
    progress_clear();
    if (result->size)
        fwrite(result->data, 1, result->size, stdout);
    buffer_free(result);
}

int print_error(const struct error *err)
{
    say(RED, "", err->file, err->cause, err->remedy);
    return STATUS_FAILED;
}

void print_error_as_warning(const struct error *err)
{
    say(YELLOW, " warning:", err->file, err->cause, err->remedy);
}

void print_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_formatted(YELLOW, " warning:", "", format, arguments);
    va_end(arguments);
}

void print_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_formatted(BOLD, " note:", "", format, arguments);
    va_end(arguments);
}

int usage_error(const struct command *command, const char *format, ...)
{
    char remedy[64];
    snprintf(remedy, sizeof remedy, "see `hone %s%s--help`", command ? command->name : "",
             command ? " " : "");
    va_list arguments;
    va_start(arguments, format);
    say_formatted(RED, "", remedy, format, arguments);
    va_end(arguments);
    return STATUS_USAGE;
}

static void show_progress(const char *text)
{
    if (!*text) {
        progress_clear();
    } else if (has_terminal()) {
        struct buffer line = {0};
        buffer_printable(&line, text);
        fprintf(stderr, "\r%.*s\033[K", (int)MINIMUM(line.size, 75), (const char *)line.data);
        buffer_free(&line);
        progress_is_showing = true;
    }
}

void progress_clear(void)
{
    if (progress_is_showing)
        fputs("\r\033[K", stderr);
    progress_is_showing = false;
}

static void receive(void *context, const struct message *message)
{
    (void)context;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    switch (message->kind) {
    case MESSAGE_PROGRESS:
        show_progress(message->text);
        break;
    case MESSAGE_STEP:
        if (has_terminal())
            show_progress(message->text);
        else
            say(BOLD, "", "", message->text, "");
        break;
    case MESSAGE_NOTE:
        say(BOLD, " note:", message->file, message->text, message->remedy);
        break;
    case MESSAGE_WARNING:
        say(YELLOW, " warning:", message->file, message->text, message->remedy);
        break;
    case MESSAGE_VERBATIM:
        progress_clear();
        fputs(message->text, stderr);
        break;
    }
    pthread_mutex_unlock(&lock);
}

const struct listener console = {.receive = receive};
