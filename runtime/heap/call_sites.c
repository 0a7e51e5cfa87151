#include "call_sites.h"

#include "store/notes.h"
#include "store/text.h"
#include "tables.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

enum { PAGE = 4096 };

/* Read at start-up, as /proc may be out of reach later. */
static char program_path[sizeof((struct recorded_module *)0)->path];

void calls_start(void)
{
    SYSTEM_CALL(CALL_READLINKAT, CURRENT_FOLDER, "/proc/self/exe", program_path,
                sizeof program_path - 1);
}

static void describe_path(struct recorded_module *module, const char *name)
{
    struct text path = text_make(module->path, sizeof module->path);
    long length =
        *name && *name != '/' ? SYSTEM_CALL(CALL_GETCWD, path.data, path.capacity - 1) : 0;
    if (length > 0) {
        path.data[length - 1] = '/';
        path.length = (size_t)length;
    }
    text_string(&path, *name ? name : program_path);
}

static void describe_module(struct recorded_module *module, const struct dl_find_object *found)
{
    const struct link_map *map = found->dlfo_link_map;
    const Elf64_Ehdr *header = found->dlfo_map_start;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM), id_size;
    *module = (struct recorded_module){.is_program = !map->l_prev};
    if (!module->is_program) {
        bool has_header = memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
                          header->e_phoff + header->e_phnum * sizeof *segments <= PAGE;
        segments = (const Elf64_Phdr *)((uintptr_t)header + header->e_phoff);
        count = has_header ? header->e_phnum : 0;
    }
    const uint8_t *id = find_build_id(segments, count, map->l_addr, &id_size);
    while (module->build_id_size < id_size && module->build_id_size < sizeof module->build_id) {
        module->build_id[module->build_id_size] = id[module->build_id_size];
        module->build_id_size++;
    }
    describe_path(module, map->l_name);
}

/* A library that is loaded again keeps its number, and so its frames and contexts. */
static uint32_t intern_module(const struct dl_find_object *found)
{
    struct recorded_module *module = table_next_item(EXTENT_MODULES);
    if (!module)
        return RECORDED_NO_MODULE;
    describe_module(module, found);
    for (uint32_t i = 0; i < process->record->counts[EXTENT_MODULES]; i++)
        if (memcmp(table_item(EXTENT_MODULES, i), module, sizeof *module) == 0)
            return i;
    return table_add_item(EXTENT_MODULES);
}

/* NULL if there are too many. */
static struct loaded *find_loaded(const struct dl_find_object *found)
{
    struct loaded *end = process->loaded + process->loaded_count, *vacant = end;
    for (struct loaded *loaded = process->loaded; loaded < end; loaded++) {
        if (loaded->map == found->dlfo_link_map)
            return loaded;
        vacant = loaded->map ? vacant : loaded;
    }
    if (vacant == process->loaded + LOADED_LIMIT)
        return NULL;
    process->loaded_count += vacant == end;
    *vacant = (struct loaded){found->dlfo_link_map, intern_module(found)};
    return vacant;
}

static struct known_call describe_call(uintptr_t return_address)
{
    struct known_call call = {.return_address = return_address};
    struct dl_find_object found;
    uintptr_t address = return_address - 1;
    bool has_module = _dl_find_object((void *)address, &found) == 0;
    const struct loaded *loaded = has_module ? find_loaded(&found) : NULL;
    if (!loaded) /* made at run time, or rubbish: one frame stands for all such */
        return call;
    call.rule = frame_rule_at(found.dlfo_eh_frame, address);
    call.loaded = (uint16_t)(loaded - process->loaded + 1);
    call.is_ours = found.dlfo_map_start == &__ehdr_start;
    const uint64_t frame[] = {address - loaded->map->l_addr, loaded->module};
    if (!call.is_ours && loaded->module != RECORDED_NO_MODULE)
        call.frame = table_intern_item(&process->frames, frame[0] + 1 + (frame[1] << 48),
                                       EXTENT_FRAMES, frame, 2);
    return call;
}

const struct known_call *learn_call(uintptr_t return_address)
{
    static const struct known_call unknown;
    spin_lock(&process->lock);
    struct known_call *entry = NULL;
    if (hash_table_reserve(&process->rules, sizeof *entry, true)) {
        bool found;
        entry = hash_table_find(process->rules, sizeof *entry, return_address, &found);
        if (!found || entry->is_stale) {
            struct known_call call = describe_call(return_address);
            entry->rule = call.rule;
            entry->frame = call.frame;
            entry->loaded = call.loaded;
            entry->is_ours = call.is_ours;
            __atomic_store_n(&entry->is_stale, false, __ATOMIC_RELEASE);
            __atomic_store_n(&entry->return_address, return_address, __ATOMIC_RELEASE);
            process->rules->count += !found;
        }
    }
    spin_unlock(&process->lock);
    return entry ? entry : &unknown;
}

void calls_forget_library(const void *block)
{
    spin_lock(&process->lock);
    for (uint32_t i = 0; i < process->loaded_count; i++) {
        if (process->loaded[i].map != block)
            continue;
        process->loaded[i].map = NULL;
        struct known_call *calls = (struct known_call *)process->rules->entries;
        for (size_t at = 0; at <= process->rules->mask; at++)
            if (calls[at].loaded == i + 1)
                __atomic_store_n(&calls[at].is_stale, true, __ATOMIC_RELEASE);
        __atomic_store_n(&process->unload_count, process->unload_count + 1, __ATOMIC_RELEASE);
    }
    spin_unlock(&process->lock);
}
