#include "cli/options.h"

#include "base/arena.h"
#include "base/parallel.h"
#include "cli/console.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { OPTION_LIMIT = 256, WORD_LIMIT = 64, HELP_COLUMN = 28 };

static uint64_t jobs;
const struct option jobs_options[] = {
    {"jobs", 'j', "N", "use N threads (default: one for each core)", .number = &jobs,
     .limit = 1 << 16},
    {0},
};

struct parser {
    const struct command *command;
    const struct option *options[OPTION_LIMIT];
    size_t option_count;
    enum syntax syntax;
    int argc;
    char **rest;
};

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, WORD_LIMIT), b_length = strnlen(b, WORD_LIMIT);
    size_t row[WORD_LIMIT + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (a[i - 1] != b[j - 1]);
            diagonal = row[j];
            row[j] = MINIMUM(replaced, MINIMUM(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

void nearest_consider(struct nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->wanted, candidate);
    bool is_close = distance <= 1 + strlen(nearest->wanted) / 2;
    if (is_close && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

static void add_options(struct parser *p, const struct option *table)
{
    for (; table->name || table->more; table++) {
        if (table->more)
            add_options(p, table->more);
        else if (p->option_count < OPTION_LIMIT)
            p->options[p->option_count++] = table;
    }
}

static void print_option(const struct option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->value)
        width += printf(" %s", option->value);
    if (width >= HELP_COLUMN)
        width = putchar('\n') == EOF;
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    for (size_t i = 0; option->choices && option->choices[i]; i++) {
        printf("%*s%s", i ? 0 : HELP_COLUMN, "", i ? ", " : "one of: ");
        printf("%s%s", option->choices[i], option->choices[i + 1] ? "" : "\n");
    }
}

static _Noreturn void print_help(const struct parser *p)
{
    const struct command *command = p->command;
    printf("Usage: hone %s %s\n\n%c%s.\n", command->name, command->usage,
           toupper(command->summary[0]), command->summary + 1);
    if (command->details)
        printf("\n%s", command->details);
    puts("\nOptions:");
    for (size_t i = 0; i < p->option_count; i++)
        if (p->options[i]->help)
            print_option(p->options[i]);
    print_option(&(struct option){"help", 'h', .help = "print this"});
    printf("\nExamples:\n%s", command->examples);
    exit(STATUS_OK);
}

static void set_flag(const struct parser *p, const struct option *option, const char *value)
{
    *option->flag = !value || strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0;
    if (!*option->flag && strcasecmp(value, "false") != 0 && strcmp(value, "0") != 0)
        exit(usage_error(p->command, "--%s takes true or false, not '%s'", option->name, value));
}

static void set_number(const struct parser *p, const struct option *option, const char *value)
{
    char *end;
    errno = 0;
    *option->number = strtoull(value, &end, strncmp(value, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*value) || *end || errno)
        exit(usage_error(p->command, "--%s takes a whole number, not '%s'", option->name, value));
    if (option->limit && *option->number > option->limit)
        exit(usage_error(p->command, "--%s is at most %" PRIu64, option->name, option->limit));
}

static void set_decimal(const struct parser *p, const struct option *option, const char *value)
{
    char *end;
    *option->decimal = strtod(value, &end);
    if (end == value || *end || !isfinite(*option->decimal) || *option->decimal < 0)
        exit(usage_error(p->command, "--%s takes a number, such as 2.5, not '%s'", option->name,
                         value));
}

static void set_choice(const struct parser *p, const struct option *option, const char *value)
{
    char listed[512] = "";
    for (int i = 0; option->choices[i]; i++) {
        if (strcmp(value, option->choices[i]) == 0) {
            *option->choice = i;
            return;
        }
        size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s", i ? ", " : "", option->choices[i]);
    }
    exit(usage_error(p->command, "--%s takes one of %s, not '%s'", option->name, listed, value));
}

/* A list cannot be longer than the command line, so it is allocated once at that size. */
static void add_argument(const struct parser *p, argument_vector *list, const char *value)
{
    static struct arena lasting;
    if (!list->items) {
        list->capacity = (size_t)p->argc;
        list->items = ARENA_ARRAY(&lasting, const char *, list->capacity);
    }
    list->items[list->count++] = value;
}

static bool is_among(const char *word, const char *const *choices)
{
    for (; word && *choices; choices++)
        if (strcmp(word, *choices) == 0)
            return true;
    return false;
}

static void set_option(struct parser *p, const struct option *option, const char *value)
{
    if (option->flag) {
        set_flag(p, option, value);
        return;
    }
    static const char *const TRUTH_VALUES[] = {"0", "1", "false", "true", NULL};
    if (option->implied &&
        (value ? !*value : !is_among(*p->rest, option->choices ? option->choices : TRUTH_VALUES)))
        value = option->implied;
    if (!value && !*p->rest)
        exit(usage_error(p->command, "--%s needs a value", option->name));
    if (!value)
        value = *p->rest++;
    if (option->text)
        *option->text = value;
    else if (option->list)
        add_argument(p, option->list, value);
    else if (option->number)
        set_number(p, option, value);
    else if (option->decimal)
        set_decimal(p, option, value);
    else if (option->choices)
        set_choice(p, option, value);
}

static const struct option *find_option(const struct parser *p, const char *name, char letter)
{
    for (size_t i = 0; i < p->option_count; i++)
        if (name ? strcmp(name, p->options[i]->name) == 0 : p->options[i]->letter == letter)
            return p->options[i];
    return NULL;
}

static _Noreturn void refuse_option(const struct parser *p, const char *word, const char *name)
{
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < p->option_count; i++)
        nearest_consider(&nearest, p->options[i]->name);
    if (nearest.best)
        exit(
            usage_error(p->command, "unknown option '%s'; did you mean --%s?", word, nearest.best));
    exit(usage_error(p->command, "unknown option '%s'", word));
}

static void parse_option(struct parser *p, const char *word)
{
    bool has_two_dashes = word[1] == '-';
    const char *start = word + 1 + has_two_dashes;
    size_t length = strcspn(start, "=");
    const char *value = start[length] ? start + length + 1 : NULL;
    char name[WORD_LIMIT];
    snprintf(name, sizeof name, "%.*s", (int)MINIMUM(length, WORD_LIMIT), start);

    const struct option *option = NULL;
    if (has_two_dashes || p->syntax == SYNTAX_LLVM)
        option = find_option(p, name, 0);
    if (!option && length == 1)
        option = find_option(p, NULL, name[0]);
    if (!option && !has_two_dashes && length > 1 &&
        (p->syntax != SYNTAX_LLVM || isdigit((unsigned char)name[1]))) {
        option = find_option(p, NULL, name[0]);
        option = option && !option->flag ? option : NULL;
        value = start + 1;
    }
    if (option) {
        set_option(p, option, value);
    } else if (strcmp(name, "help") == 0 || strcmp(name, "h") == 0) {
        print_help(p);
    } else if (strcmp(name, "version") == 0) {
        puts("hone " HONE_VERSION);
        exit(STATUS_OK);
    } else {
        refuse_option(p, word, name);
    }
}

struct arguments parse_arguments(const struct command *command, const struct option *options,
                                 enum syntax syntax, int argc, char **argv)
{
    struct parser p = {.command = command, .syntax = syntax, .argc = argc, .rest = argv};
    add_options(&p, options);
    struct arguments result = {0};
    while (*p.rest && !(result.after_dashes && syntax == SYNTAX_WITH_COMMAND)) {
        const char *word = *p.rest++;
        if (!result.after_dashes && strcmp(word, "--") == 0)
            result.after_dashes = p.rest;
        else if (!result.after_dashes && word[0] == '-' && word[1])
            parse_option(&p, word);
        else if (*word || syntax != SYNTAX_LLVM)
            add_argument(&p, &result.positional, word);
    }
    parallel_set_workers((unsigned)jobs);
    return result;
}
