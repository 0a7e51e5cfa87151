/* Dispatches to a command, and removes temporary files however hone ends. */
#include "base/memory.h"
#include "base/temporary.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/options.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const struct command *commands[] = {
#define ENTRY(name) &command_##name,
#include "commands.def"
#undef ENTRY
};

static int compare_ranks(const void *a, const void *b)
{
    return (*(const struct command *const *)a)->rank - (*(const struct command *const *)b)->rank;
}

static void print_overview(FILE *to)
{
    fputs("hone makes Linux programs faster by optimizing their binaries from profiles.\n\n"
          "Usage: hone COMMAND [ARGUMENT...]\n\nCommands:\n",
          to);
    qsort(commands, COUNT_OF(commands), sizeof *commands, compare_ranks);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-12s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExample:\n  hone tune -o fast -- make -B\n  hone run fast -- make\n\n"
          "`hone COMMAND --help` says more; `hone --version` prints the version.\n",
          to);
}

/* Takes a version suffix too, as in "llvm-bolt-22". */
static const struct command *command_for_link(const char *path)
{
    const char *name = basename(path);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *link = commands[i]->link_name;
        if (!link || strncmp(name, link, strlen(link)) != 0)
            continue;
        const char *suffix = name + strlen(link);
        if (suffix[strspn(suffix, "-.0123456789")] == '\0')
            return commands[i];
    }
    return NULL;
}

static int run_named(const char *name, int argc, char **argv)
{
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i]->run(argc, argv);
        nearest_consider(&nearest, commands[i]->name);
    }
    if (nearest.best)
        return usage_error(NULL, "there is no command '%s'; did you mean '%s'?", name,
                           nearest.best);
    return usage_error(NULL, "there is no command '%s'", name);
}

static int dispatch(int argc, char **argv)
{
    const struct command *linked = argc > 0 ? command_for_link(argv[0]) : NULL;
    if (linked)
        return linked->run(argc - 1, argv + 1);
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("hone " HONE_VERSION);
        return STATUS_OK;
    }
    bool is_help = strcmp(argv[1], "help") == 0;
    if (is_help && argc > 2)
        return run_named(argv[2], 1, (char *[]){(char[]){"--help"}, NULL});
    if (is_help || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_overview(stdout);
        return STATUS_OK;
    }
    return run_named(argv[1], argc - 2, argv + 2);
}

static void end_by_signal(int number)
{
    temporary_remove_all(); // NOLINT(bugprone-signal-handler): it makes only system calls
    signal(number, SIG_DFL);
    raise(number);
}

static void end_for_lack_of_memory(void)
{
    temporary_remove_all();
    fputs("hone: out of memory\n  free some memory, or use fewer threads with -j\n", stderr);
    _exit(STATUS_FAILED);
}

/* A handler, unlike SIG_IGN, is not inherited by the programs that hone runs. */
static void let_the_write_fail(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (signal(fatal_signals[i], end_by_signal) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    if (signal(SIGXFSZ, let_the_write_fail) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
    set_out_of_memory_handler(end_for_lack_of_memory);

    int status = dispatch(argc, argv);
    progress_clear();
    temporary_remove_all();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == STATUS_OK) {
        struct error err;
        error_set_errno(&err, "standard output", "write to it");
        return print_error(&err);
    }
    return status;
}
