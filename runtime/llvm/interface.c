/* The calls that programs make on LLVM's runtime. Like LLVM's they are hidden, so each module has
 * its own, and most return 0 for success. */
#include "counts.h"
#include "profile.h"
#include "sections.h"

#include <limits.h>

/* Callers bring their own declarations. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* Defines a call that must tell this process's counts from those that its slot had before. That
 * takes a copy of the slot at start-up, which other programs should not pay for. The call is made
 * an indirect function: its resolver runs, at load time, only if the module refers to it. */
#ifdef __GLIBC__
#define NEEDS_BASELINE(type, name, parameters)                                      \
    static type name parameters;                                                    \
    __attribute__((used)) static __typeof__(name) *resolve_##name(void)             \
    {                                                                               \
        counts_need_baseline = true;                                                \
        return name;                                                                \
    }                                                                               \
    type __llvm_profile_##name parameters __attribute__((ifunc("resolve_" #name))); \
    static type name parameters
bool counts_need_baseline = false;
#else
#define NEEDS_BASELINE(type, name, parameters) type __llvm_profile_##name parameters
bool counts_need_baseline = true;
#endif

NEEDS_BASELINE(void, initialize_file, (void))
{
    profile_read_pattern();
}

int __llvm_profile_register_write_file_atexit(void)
{
    profile_open();
    return 0;
}

NEEDS_BASELINE(void, initialize, (void))
{
    profile_read_pattern();
    profile_open();
}

NEEDS_BASELINE(void, set_filename, (const char *pattern))
{
    profile_set_pattern(pattern);
}

/* Profiles that the file has already are kept either way. */
NEEDS_BASELINE(int, set_file_object, (FILE * file, int merge))
{
    (void)merge;
    profile_set_stream(file);
    return 0;
}

/* The caller frees it, unless it is "". */
const char *__llvm_profile_get_filename(void)
{
    const char *path = profile_path();
    return (*path ? strdup(path) : NULL) ?: "";
}

const char *__llvm_profile_get_path_prefix(void)
{
    static char folder[PATH_MAX];
    const char *path = profile_path(), *slash = strrchr(path, '/');
    size_t length = slash ? (size_t)(slash - path) + 1 : 0;
    memcpy(folder, path, length);
    folder[length] = '\0';
    return folder;
}

/* Weak, as the gcov runtime that --coverage links has these two as well. */
__attribute__((weak)) void __llvm_profile_set_dir_mode(unsigned mode)
{
    profile_set_folder_mode(mode);
}

__attribute__((weak)) unsigned __llvm_profile_get_dir_mode(void)
{
    return profile_folder_mode();
}

int __llvm_profile_write_file(void)
{
    return profile_commit() ? 0 : -1;
}

int __llvm_profile_dump(void)
{
    return profile_dump() ? 0 : -1;
}

NEEDS_BASELINE(void, set_dumped, (void))
{
    profile_discard();
}

NEEDS_BASELINE(void, reset_counters, (void))
{
    profile_reset();
}

uint64_t __llvm_profile_get_size_for_buffer(void)
{
    return profile_buffer_size();
}

NEEDS_BASELINE(int, write_buffer, (char *buffer))
{
    return profile_write_buffer((uint8_t *)buffer) ? 0 : -1;
}

int __llvm_profile_check_compatibility(const char *buffer, uint64_t size)
{
    return !profile_take_buffer((const uint8_t *)buffer, size, false);
}

int __llvm_profile_merge_from_buffer(const char *buffer, uint64_t size)
{
    return !profile_take_buffer((const uint8_t *)buffer, size, true);
}

int __llvm_profile_is_continuous_mode_enabled(void)
{
    return profile_is_mapped();
}

/* There is one mode, and the kernel tells the page size. */
void __llvm_profile_enable_continuous_mode(void)
{
}

void __llvm_profile_disable_continuous_mode(void)
{
}

void __llvm_profile_set_page_size(unsigned size)
{
    (void)size;
}

/* Temporal profiles: `slot` is 0 until its function first runs, or all ones among byte counters. */
void __llvm_profile_set_timestamp(uint8_t *slot)
{
    static uint64_t last;
    if (word_at(slot) == 0 || word_at(slot) == UINT64_MAX)
        set_word(slot, __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED));
}

uint64_t __llvm_profile_get_magic(void)
{
    return RAW_MAGIC;
}

uint64_t __llvm_profile_get_version(void)
{
    return profile_version_word();
}

uint64_t __llvm_profile_counter_entry_size(void)
{
    return profile_version_word() & RAW_BYTE_COUNTERS ? 1 : 8;
}

uint64_t __llvm_profile_get_num_counters(const char *begin, const char *end)
{
    return (uint64_t)(end - begin) / __llvm_profile_counter_entry_size();
}

uint64_t __llvm_profile_get_num_data(const char *begin, const char *end)
{
    return profile_version_word() && module.shape.size ? (uint64_t)(end - begin) / module.shape.size
                                                       : 0;
}

#define DEFINE_BOUNDS(name, section)                 \
    char *__llvm_profile_begin_##name(void)          \
    {                                                \
        return (char *)__start___llvm_prf_##section; \
    }                                                \
    char *__llvm_profile_end_##name(void)            \
    {                                                \
        return (char *)__stop___llvm_prf_##section;  \
    }
DEFINE_BOUNDS(counters, cnts)
DEFINE_BOUNDS(bitmap, bits)
DEFINE_BOUNDS(names, names)

/* The longer run of records, which is all of them unless this library was linked in between. */
static struct span records(void)
{
    profile_version_word();
    return module.records[module.records[1].size > module.records[0].size];
}

char *__llvm_profile_begin_data(void)
{
    return (char *)records().start;
}

char *__llvm_profile_end_data(void)
{
    return (char *)records().start + records().size;
}
