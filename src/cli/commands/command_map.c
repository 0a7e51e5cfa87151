#include "base/file.h"
#include "cli/console.h"
#include "cli/options.h"
#include "origins/crash_log.h"
#include "report/json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct request {
    const char *path, *debug_file;
    u64_vector addresses;
    struct log_settings log;
    bool as_json;
};

static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    *address = strtoull(text, &end, 16);
    return end != text && !*end && *text != '-';
}

static void add_result(struct json *json, uint64_t address, struct origin origin)
{
    json_begin_object(json, NULL);
    json_hex(json, "address", address);
    if (origin.is_known)
        json_hex(json, "original", origin.address);
    else
        json_string(json, "original", NULL);
    if (origin.inlined_at)
        json_hex(json, "inlined_at", origin.inlined_at);
    json_end_object(json);
}

static void print_originals(const struct origins *origins, const struct request *request)
{
    struct buffer out = {0};
    struct json json = {.out = &out};
    if (request->as_json) {
        json_begin_object(&json, NULL);
        json_begin_array(&json, "addresses");
    }
    for (size_t i = 0; i < request->addresses.count; i++) {
        struct origin origin = origin_of_address(origins, request->addresses.items[i]);
        if (request->as_json)
            add_result(&json, request->addresses.items[i], origin);
        else
            buffer_printf(&out, origin.is_known ? "0x%" PRIx64 "\n" : "??\n", origin.address);
    }
    if (request->as_json) {
        json_end_array(&json);
        json_end_object(&json);
    }
    print_result(&out);
}

static bool filter_log(struct crash_log *log, struct error *err)
{
    static char chunk[64 << 10];
    struct buffer out = {0};
    ssize_t size;
    while ((size = read(STDIN_FILENO, chunk, sizeof chunk)) > 0 || (size < 0 && errno == EINTR)) {
        crash_log_add(log, chunk, (size_t)MAXIMUM(size, 0), &out);
        print_result(&out);
        fflush(stdout);
    }
    bool ok = size == 0 || FAIL_ERRNO(err, "standard input", "read it");
    crash_log_finish(log, &out);
    print_result(&out);
    if (ok && log->mapped_lines == 0)
        print_note("the log has no address that is known to lie in %s; --name gives its name "
                   "there, and --base its load address",
                   log->origins->image->path);
    return ok;
}

static bool map_log(const struct origins *origins, const struct request *request, struct error *err)
{
    struct crash_log log = {origins, .settings = request->log};
    struct log_settings *settings = &log.settings;
    bool ok = (settings->own_symbols = symbolizer_open(request->path, err)) &&
              (!request->debug_file ||
               (settings->original_symbols = symbolizer_open(request->debug_file, err))) &&
              filter_log(&log, err);
    symbolizer_close(settings->own_symbols);
    symbolizer_close(settings->original_symbols);
    return ok;
}

static bool map(const struct request *request, struct error *err)
{
    struct file file;
    if (!file_open(&file, request->path, err))
        return false;
    struct image image;
    struct origins origins = {0};
    bool ok = image_parse(&image, request->path, file.data, file.size, err) &&
              origins_read(&origins, &image, err);
    if (ok && request->addresses.count > 0)
        print_originals(&origins, request);
    else if (ok)
        ok = map_log(&origins, request, err);
    origins_free(&origins);
    file_close(&file);
    return ok;
}

static int run(int argc, char **argv)
{
    struct request request = {0};
    const char *base = NULL;
    const struct option options[] = {
        {"name", 0, "NAME", "the binary's name in the log, if it differs",
         .text = &request.log.name},
        {"base", 0, "ADDRESS", "where the binary was loaded, if the log does not show it",
         .text = &base},
        {"debug-file", 0, "FILE", "take names and lines from the original or its debug file",
         .text = &request.debug_file},
        {"json", .help = "print the addresses as JSON", .flag = &request.as_json},
        {0},
    };
    argument_vector words =
        parse_arguments(&command_map, options, SYNTAX_PLAIN, argc, argv).positional;
    if (words.count == 0 || (words.count == 1 && (request.as_json || isatty(STDIN_FILENO))))
        return usage_error(&command_map,
                           "name a binary and at least one address, or give a log as input");
    if (base && !(request.log.has_base = parse_address(base, &request.log.base)))
        return usage_error(&command_map, "'%s' is not a hexadecimal address", base);
    request.path = words.items[0];
    VECTOR_RESET(&request.addresses, words.count - 1);
    int status = STATUS_OK;
    for (size_t i = 1; i < words.count && status == STATUS_OK; i++)
        if (!parse_address(words.items[i], &request.addresses.items[i - 1]))
            status = usage_error(&command_map, "'%s' is not a hexadecimal address", words.items[i]);
    struct error err;
    if (status == STATUS_OK && !map(&request, &err))
        status = print_error(&err);
    VECTOR_FREE(&request.addresses);
    return status;
}

const struct command command_map = {
    .name = "map",
    .rank = 35,
    .summary = "map addresses or a crash log back to the original binary",
    .usage = "BINARY [ADDRESS...] [< LOG]",
    .details =
        "Each ADDRESS is a hexadecimal address in BINARY, without the load offset. hone prints\n"
        "the matching address in the original, or ?? if there is none, one on each line.\n"
        "With no ADDRESS it copies a log from standard input. In the crash lines of glibc, the\n"
        "sanitizers, Rust and the kernel it puts the original's addresses, and adds names and\n"
        "source lines where it knows them.\n",
    .examples = "  hone map app.fast 0x4a12f0 | addr2line -fie ./app\n"
                "  hone map app.fast < crash.log\n"
                "  journalctl -k | hone map app.fast --debug-file app.debug\n",
    .run = run,
};
