#include "cli/console.h"
#include "cli/installed.h"
#include "cli/options.h"
#include "report/json.h"

#include <sys/utsname.h>

/* In `file` and in flags, {lib} is hone's library folder, {include} its header folder, and {target}
 * the architecture. Spaces part the flags. */
static const struct library {
    const char *name;
    const char *file;   /* must be in {lib} */
    const char *header; /* must be in {include}; may be NULL */
    const char *flags;
    const char *rustc_flags; /* may be NULL */
} LIBRARIES[] = {
    {
        .name = "profile",
        .file = "hone/{target}/libhone-profile.a",
        /* -noprofilelib drops the compiler's own -u too. */
        .flags =
            "-noprofilelib -Wl,-u,__llvm_profile_runtime {lib}/hone/{target}/libhone-profile.a",
        .rustc_flags = "-Lnative={lib}/hone/{target} -lstatic:-bundle=hone-profile",
    },
    {
        .name = "heap",
        .file = "hone/{target}/libhone-heap.so.1",
        .flags = "-Wl,--push-state,--no-as-needed {lib}/hone/{target}/libhone-heap.so.1 "
                 "{lib}/hone/{target}/libhone-heap-libc.so.1 -Wl,--pop-state "
                 "-Wl,-rpath,{lib}/hone/{target} -fno-sanitize-link-runtime",
    },
    {
        .name = "jit",
        .file = "libhone-jit.a",
        .header = "hone/jit.h",
        .flags = "-I{include} {lib}/libhone-jit.a -pthread",
        .rustc_flags = "-Lnative={lib} -lstatic=hone-jit",
    },
    {
        .name = "alloc",
        .file = "hone/{target}/libhone-alloc.so.1",
        .flags = "-Wl,--push-state,--no-as-needed {lib}/hone/{target}/libhone-alloc.so.1 "
                 "-Wl,--pop-state -Wl,-rpath,{lib}/hone/{target}",
    },
};

struct places {
    char *lib, *include;
    const char *target;
};

static void add_expanded(struct buffer *out, const char *text, size_t length,
                         const struct places *places)
{
    const char *const names[][2] = {
        {"{lib}", places->lib}, {"{include}", places->include}, {"{target}", places->target}};
    for (const char *end = text + length; text < end;) {
        size_t i = 0;
        while (i < COUNT_OF(names) && strncmp(text, names[i][0], strlen(names[i][0])) != 0)
            i++;
        if (i < COUNT_OF(names) && names[i][1]) {
            buffer_text(out, names[i][1]);
            text += strlen(names[i][0]);
        } else {
            buffer_u8(out, (uint8_t)*text++);
        }
    }
}

static char *expand(const char *text, size_t length, const struct places *places)
{
    struct buffer out = {0};
    add_expanded(&out, text, length, places);
    buffer_u8(&out, 0);
    return (char *)out.data;
}

static bool find_places(const struct library *library, struct places *places, struct error *err)
{
    char *file = expand(library->file, strlen(library->file), places);
    places->lib = find_library_folder(file, err);
    free(file);
    if (places->lib && library->header)
        places->include = find_header_folder(library->header, err);
    return places->lib && (places->include || !library->header);
}

static void print_flags(const char *flags, const struct places *places, bool as_json)
{
    struct buffer out = {0};
    struct json json = {.out = &out};
    if (as_json) {
        json_begin_object(&json, NULL);
        json_begin_array(&json, "flags");
    } else if (strpbrk(places->lib, " \t\n")) {
        print_warning("%s has a space in it, at which a shell will split the flags; use --json",
                      places->lib);
    }
    while (*flags) {
        size_t length = strcspn(flags, " ");
        char *flag = expand(flags, length, places);
        flags += length + (flags[length] == ' ');
        if (as_json)
            json_string(&json, NULL, flag);
        else
            buffer_printf(&out, "%s%c", flag, *flags ? ' ' : '\n');
        free(flag);
    }
    if (as_json) {
        json_end_array(&json);
        json_end_object(&json);
    }
    print_result(&out);
}

/* Takes a whole triple too. */
static const char *architecture_of(const char *target)
{
    static const char *const spellings[][2] = {
        {"x86_64", "x86_64"}, {"amd64", "x86_64"}, {"aarch64", "aarch64"}, {"arm64", "aarch64"}};
    size_t length = strcspn(target, "-");
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strlen(spellings[i][0]) == length && strncmp(target, spellings[i][0], length) == 0)
            return spellings[i][1];
    return NULL;
}

static int run(int argc, char **argv)
{
    struct utsname host;
    uname(&host);
    const char *target = host.machine;
    bool for_rustc = false, as_json = false;
    const struct option options[] = {
        {"target", 0, "ARCH", "x86_64 or aarch64; the default is this machine's", .text = &target},
        {"rustc", 0, NULL, "print flags for rustc, not for a C compiler", .flag = &for_rustc},
        {"json", 0, NULL, "print the flags as a JSON list", .flag = &as_json},
        {0},
    };
    argument_vector names =
        parse_arguments(&command_flags, options, SYNTAX_PLAIN, argc, argv).positional;
    if (names.count != 1)
        return usage_error(&command_flags, "name one library");
    const struct library *library = LIBRARIES;
    while (strcmp(library->name, names.items[0]) != 0)
        if (++library == LIBRARIES + COUNT_OF(LIBRARIES))
            return usage_error(&command_flags, "there is no library '%s'", names.items[0]);

    struct places places = {.target = architecture_of(target)};
    const char *flags = for_rustc ? library->rustc_flags : library->flags;
    if (!places.target)
        return usage_error(&command_flags, "--target is x86_64 or aarch64, not '%s'", target);
    if (!strstr(library->file, "{target}") && strcmp(places.target, host.machine) != 0)
        return usage_error(&command_flags, "the %s library is built for %s only", library->name,
                           host.machine);
    if (!flags)
        return usage_error(&command_flags, "the %s library is not for rustc", library->name);

    struct error err;
    bool found = find_places(library, &places, &err);
    if (found)
        print_flags(flags, &places, as_json);
    free(places.lib);
    free(places.include);
    return found ? STATUS_OK : print_error(&err);
}

const struct command command_flags = {
    .name = "flags",
    .rank = 80,
    .summary = "print the flags that link one of hone's libraries",
    .usage = "profile|heap|jit|alloc [--target ARCH] [--rustc]",
    .details =
        "  profile   a runtime for clang's and rustc's counters, whose counts survive a kill\n"
        "  heap      profiles allocations, and accesses under clang -fmemory-profile\n"
        "  jit       describes JIT-compiled code to perf\n"
        "  alloc     mimalloc, with an operator new that takes MemProf's hot and cold hints\n"
        "\n"
        "The flags go last on the compiler's command line.\n",
    .examples = "  clang -fprofile-generate app.c $(hone flags profile)\n"
                "  RUSTFLAGS=\"-Cinstrument-coverage $(hone flags profile --rustc)\" cargo test\n",
    .run = run,
};
