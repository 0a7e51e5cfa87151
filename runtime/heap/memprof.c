/* <sanitizer/memprof_interface.h>, apart from the access counting in accesses.c. */
#include "memprof.h"

#include "accesses.h"
#include "allocator.h"
#include "file.h"
#include "recorder.h"
#include "tables.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* clang defines this for -fmemory-profile=FOLDER. */
extern const char __memprof_profile_filename[] __attribute__((weak, visibility("default")));

EXPORTED const char *__memprof_default_options(void);
EXPORTED int __memprof_profile_dump(void);
EXPORTED void __memprof_profile_reset(void);
EXPORTED void __memprof_print_accumulated_stats(void);

/* A program may define its own. */
const char *__memprof_default_options(void)
{
    return "";
}

static const char *options_of_program(void)
{
    const char *(*options)(void) = find_symbol(RTLD_DEFAULT, "__memprof_default_options");
    if (!options || options == __memprof_default_options)
        return NULL;
    __memprof_init(); /* the function may be instrumented */
    return options();
}

static const char *find_log_path(const char *options)
{
    static const char KEY[] = "log_path=";
    const char *found = options ? strstr(options, KEY) : NULL;
    return found ? found + strlen(KEY) : NULL;
}

void memprof_add_pattern(struct text *pattern, bool asks_program)
{
    const char *path = find_log_path(secure_getenv("MEMPROF_OPTIONS"));
    if (!path && asks_program)
        path = find_log_path(options_of_program());
    if (path)
        for (; *path && !strchr(": ,\n\t", *path); path++)
            text_char(pattern, *path);
    else if (__memprof_profile_filename && __memprof_profile_filename[0])
        text_string(pattern, __memprof_profile_filename);
    else
        text_string(pattern, "memprof.profraw");
    text_string(pattern, ".%p");
}

/* The file is always up to date. Programs often move it next, so it is held open from here on. */
int __memprof_profile_dump(void)
{
    recorder_call_locked(file_hold);
    return !process_is_recording();
}

/* As in LLVM's runtime, the counts go on, and the next dump is found under the usual name. */
void __memprof_profile_reset(void)
{
    recorder_call_locked(file_restore_name);
}

static void print_totals(void)
{
    uint64_t count = 0, size = 0;
    for (uint32_t i = 0; i < process->record->counts[EXTENT_CONTEXTS]; i++) {
        count += context_at(i)->count;
        size += context_at(i)->size.total;
    }
    const struct {
        uint64_t value;
        const char *words;
    } parts[] = {{count, " allocations of "},
                 {size, " bytes; "},
                 {process->record->size.live, " bytes are live, and the peak is "},
                 {process->record->size.peak, "\n"}};
    char data[192];
    struct text line = text_make(data, sizeof data);
    text_string(&line, "hone: ");
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        text_decimal(&line, parts[i].value);
        text_string(&line, parts[i].words);
    }
    SYSTEM_CALL(CALL_WRITE, 2, data, line.length);
}

void __memprof_print_accumulated_stats(void)
{
    if (recorder_is_on())
        print_totals();
}
