#include "base/inputs.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/installed.h"
#include "cli/options.h"
#include "process/command.h"
#include "process/preload.h"
#include "profile/heap/raw.h"
#include "report/heap/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static char *find_library(struct error *err)
{
    struct utsname host;
    uname(&host);
    char *name = format_string("hone/%s/libhone-heap.so.1", host.machine);
    char *folder = find_library_folder(name, err);
    char *path = folder ? format_string("%s/%s", folder, name) : NULL;
    free(folder);
    free(name);
    return path;
}

static void write_to_output(void *output, const void *data, size_t size)
{
    output_write(output, data, size);
}

static bool write_raw_profile(const char *path, const struct raw_heap *raw, struct error *err)
{
    struct output out;
    if (!output_open(&out, path, err))
        return false;
    /* With its blocks allocated, ext4 does not flush the file when it replaces another. */
    fallocate(out.fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)raw_heap_size(raw));
    raw_heap_write(raw, write_to_output, &out);
    return output_commit(&out, err);
}

/* The processes write to the output itself, so it is there even if hone is killed with them. */
static bool start_raw_profile(const char *path, struct error *err)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return FAIL(err, path, "name a file with -o", "a heap profile must be a regular file");
    if (!write_raw_profile(path, &(struct raw_heap){0}, err))
        return false;
    char *absolute = realpath(path, NULL);
    if (!absolute)
        return FAIL_ERRNO(err, path, "find it again");
    setenv("HONE_HEAP_FILE", absolute, 1);
    free(absolute);
    return true;
}

static bool is_still_written(const struct raw_heap *raw)
{
    for (size_t i = 0; i < raw->processes.count; i++) {
        const struct raw_heap_process *process = &raw->processes.items[i];
        if (raw_heap_process_is_unfinished(process) && process->record.id - 1 < INT32_MAX &&
            (kill((pid_t)process->record.id, 0) == 0 || errno == EPERM))
            return true;
    }
    return false;
}

static bool finish_raw_profile(const char *path, const char *program, const char *library,
                               struct raw_heap_totals *totals, struct error *err)
{
    struct file file;
    if (!file_open(&file, path, err))
        return false;
    struct raw_heap raw = {0};
    bool ok = raw_heap_read(&file, &raw, err);
    file_close(&file);
    inputs_release(path);
    if (ok && raw.processes.count == 0 && raw.unrecorded.process_count == 0) {
        unlink(path);
        explain_missing_preload(program, library, err);
        ok = false;
    }
    if (ok)
        *totals = raw_heap_totals(&raw);
    if (ok && is_still_written(&raw))
        print_note("processes that the command started are still running, and adding to %s", path);
    else if (ok && !write_raw_profile(path, &raw, err))
        print_error_as_warning(err); /* the file is only larger than it need be */
    raw_heap_free(&raw);
    return ok;
}

static void print_json(const char *path, const struct raw_heap_totals *totals, int status)
{
    struct buffer out = {0};
    struct json json = {.out = &out};
    json_begin_object(&json, NULL);
    json_string(&json, "output", path);
    json_signed(&json, "status", status);
    json_unsigned(&json, "allocations", totals->count);
    json_unsigned(&json, "bytes", totals->size);
    json_unsigned(&json, "peak_bytes", totals->peak_size);
    json_unsigned(&json, "unfreed_allocations", totals->unfreed_count);
    json_unsigned(&json, "unfreed_bytes", totals->unfreed_size);
    json_unsigned(&json, "processes", totals->process_count);
    json_unsigned(&json, "unfinished", totals->unfinished_count);
    json_bool(&json, "has_accesses", totals->has_accesses);
    losses_in_json(&totals->losses, &json);
    json_end_object(&json);
    print_result(&out);
}

/* On standard error: standard output is the command's. */
static void print_summary(const char *path, const struct raw_heap_totals *totals)
{
    print_note(
        "%s allocation%s of %s in %zu process%s; peak %s, never freed %s; see `hone show %s`",
        grouped(totals->count).text, plural(totals->count), byte_size(totals->size).text,
        totals->process_count, totals->process_count == 1 ? "" : "es",
        byte_size(totals->peak_size).text, byte_size(totals->unfreed_size).text, path);
    if (totals->unfinished_count)
        print_note("%zu did not finish; the profile has all that came before",
                   totals->unfinished_count);
}

static int run(int argc, char **argv)
{
    const char *output = NULL;
    uint64_t depth = 0;
    bool as_json = false;
    const struct option options[] = {
        {"output", 'o', "FILE", "where the profile goes", .text = &output},
        {"depth", 0, "N", "frames to keep of each stack; the default is 64", .number = &depth,
         .limit = RAW_HEAP_DEPTH_LIMIT},
        {"json", 0, NULL, "print the totals as JSON, after the command's output", .flag = &as_json},
        {0},
    };
    struct arguments arguments =
        parse_arguments(&command_heap, options, SYNTAX_WITH_COMMAND, argc, argv);
    char **command = arguments.after_dashes;
    if (!command || !command[0] || arguments.positional.count)
        return usage_error(&command_heap, "put the command to profile after --");
    if (!output)
        return usage_error(&command_heap, "name the profile with -o");
    if (depth) {
        char text[24];
        snprintf(text, sizeof text, "%" PRIu64, depth);
        setenv("HONE_HEAP_DEPTH", text, 1);
    }

    struct error err;
    struct raw_heap_totals totals = {0};
    int status = 0;
    protect_command_inputs(command);
    /* The command is checked first, so that a mistyped one does not cost the last run's profile. */
    char *library = check_command(command[0], &err) ? find_library(&err) : NULL;
    bool ok = library && preload_library(library, &err) && start_raw_profile(output, &err) &&
              run_command(command, &status, &err) &&
              finish_raw_profile(output, command[0], library, &totals, &err);
    free(library);
    if (!ok)
        return print_error(&err);
    status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    heap_losses_warn(&totals.losses, output, &console);
    if (as_json)
        print_json(output, &totals, status);
    else
        print_summary(output, &totals);
    return status;
}

const struct command command_heap = {
    .name = "heap",
    .rank = 70,
    .summary = "profile a program's allocations",
    .usage = "-o FILE [--depth N] -- COMMAND...",
    .details =
        "Counts every allocation of the command, and of the processes that it starts, by its\n"
        "stack. The program needs no changes and no frame pointers, and the profile survives\n"
        "a kill. hone exits with the command's status.\n"
        "\n"
        "To count accesses too, which clang needs to call an allocation cold, build with\n"
        "-fmemory-profile and link with $(hone flags heap).\n",
    .examples = "  hone heap -o app.heap -- ./app input\n"
                "  hone show app.heap --sort at-peak\n"
                "  hone show app.heap --timeline --by thread\n"
                "  hone merge app.heap -o app.memprof\n",
    .run = run,
};
