/* Works out, at start-up, what the module's sections hold. Most objects do not say which version
 * of the format they follow, so each version is tried against the records. */
#include "sections.h"
#include "store/memory.h"
#include "store/notes.h"
#include "store/page.h"

#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

struct module module;

/* Objects that have a version define this too. */
__attribute__((weak)) uint64_t __llvm_profile_raw_version;
extern const char __llvm_profile_filename[] __attribute__((weak, visibility("hidden")));

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static const struct record_shape SHAPES[] = {
    [8] = {48, 0, 24, 32, 40, 44, 0, 2},
    [9] = {64, 24, 32, 40, 48, 52, 56, 2},
    [10] = {64, 24, 32, 40, 48, 52, 60, 3},
    [11] = {72, 32, 40, 48, 56, 60, 68, 3},
};

#define KEY_INTERPOSED (UINT64_C(1) << 62) /* then the record's number, and an offset */
#define KEY_UNKNOWN (UINT64_C(1) << 61)

struct interposed {
    uint64_t address;
    uint32_t size, number; /* virtual tables are numbered after the functions */
};

const char *module_pattern(void)
{
    /* gold gives a missing symbol the load bias, not 0. */
    uintptr_t offset = (uintptr_t)__llvm_profile_filename - (uintptr_t)module.memory.start;
    return offset > 0 && offset < module.memory.size ? __llvm_profile_filename : NULL;
}

static const Elf64_Phdr *segments(void)
{
    return (const Elf64_Phdr *)((uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
}

static void read_segments(void)
{
    uint64_t low = UINT64_MAX, high = 0;
    for (const Elf64_Phdr *s = segments(); s < segments() + __ehdr_start.e_phnum; s++) {
        if (s->p_type == PT_LOAD && s->p_vaddr - s->p_offset < low)
            low = s->p_vaddr - s->p_offset;
        if (s->p_type == PT_LOAD && s->p_vaddr + s->p_memsz > high)
            high = s->p_vaddr + s->p_memsz;
    }
    module.memory = (struct span){(uint8_t *)(uintptr_t)&__ehdr_start, high - low};
    module.is_program = getauxval(AT_PHDR) == (uintptr_t)segments();
    module.build_id.start =
        find_build_id(segments(), __ehdr_start.e_phnum, (uintptr_t)module.memory.start - low,
                      &module.build_id.size);
}

/* See sections.S. */
static bool owns_its_pages(struct span section)
{
    uintptr_t end = (uintptr_t)section.start + section.size;
    if (section.size == 0)
        return true;
    if ((uintptr_t)section.start % LARGEST_PAGE)
        return false;
    const uint8_t *const followers[] = {SECTION(cnts).start, SECTION(bits).start,
                                        SECTION(vals).start, SECTION(data).start,
                                        hone_pieces[PIECE_END]};
    bool padded = end % LARGEST_PAGE == 0;
    for (size_t i = 0; i < sizeof followers / sizeof *followers; i++)
        padded |= (uintptr_t)followers[i] == round_up(end, LARGEST_PAGE);
    return padded && is_all_zero((void *)end, round_up(end, getauxval(AT_PAGESZ)) - end);
}

uint8_t *module_record(size_t index)
{
    size_t offset = index * module.shape.size;
    return offset < module.records[0].size
               ? module.records[0].start + offset
               : module.records[1].start + (offset - module.records[0].size);
}

size_t module_record_index(const uint8_t *record)
{
    size_t offset = record < module.records[1].start
                        ? (size_t)(record - module.records[0].start)
                        : (size_t)(record - module.records[1].start) + module.records[0].size;
    return offset / module.shape.size;
}

static bool split_records(void)
{
    struct span all = SECTION(data);
    size_t size = module.shape.size;
    size_t before = all.size ? (size_t)(hone_pieces[PIECE_RECORDS] - all.start) : 0;
    if (before > all.size)
        return false;
    size_t used = before - before % size;
    while (used > 0 && is_all_zero(all.start + used - size, size))
        used -= size;
    module.records[0] = (struct span){all.start, used};
    module.records[1] = (struct span){all.start + before, all.size - before};
    module.record_count = (used + module.records[1].size) / size;
    return is_all_zero(all.start + used, before - used) && module.records[1].size % size == 0;
}

static bool record_is_sound(const uint8_t *record)
{
    uint64_t heads = word_at(record + module.shape.heads);
    return record_counters_size(record) > 0 &&
           span_holds(module.counters, record_target(record, RECORD_COUNTERS, module.counters),
                      record_counters_size(record)) &&
           (!record_bitmap_size(record) ||
            span_holds(module.bitmap, record_target(record, module.shape.bitmap, module.bitmap),
                       record_bitmap_size(record))) &&
           (!heads || span_holds(module.heads, heads - (uintptr_t)module.heads.start,
                                 record_site_total(record) * sizeof(void *)));
}

static bool is_outside(uint64_t address)
{
    return address && address - (uintptr_t)module.memory.start >= module.memory.size;
}

static uint64_t own_key(uint64_t address, size_t number)
{
    if (is_outside(address))
        return KEY_INTERPOSED | (uint64_t)number << 32;
    return address ? address - (uintptr_t)module.memory.start : 0;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Goes through the records once, as there may be a million. False if they are of another version.
 */
static bool try_version(uint32_t version)
{
    module.version = version;
    module.shape = SHAPES[version];
    module.site_count = module.empty_values_size = module.interposed_count = module.identity = 0;
    if (!split_records())
        return false;
    for (size_t i = 0; i < module.record_count; i++) {
        const uint8_t *record = module_record(i);
        if (!record_is_sound(record))
            return false;
        size_t sites = record_site_total(record);
        for (unsigned kind = 0; sites && kind < module.shape.kind_count; kind++)
            module.empty_values_size += value_kind_size(record_site_count(record, kind));
        module.empty_values_size += sites ? 8 : 0;
        module.site_count += sites;
        uint64_t address = word_at(record + module.shape.address);
        module.interposed_count += is_outside(address);
        uint64_t place = record_target(record, RECORD_COUNTERS, module.counters) + (sites << 40);
        module.identity = mix(module.identity, mix(word_at(record), word_at(record + 8) + place) +
                                                   own_key(address, i));
    }
    return true;
}

static int note_own_path(struct dl_phdr_info *info, size_t size, void *path)
{
    (void)size;
    if (info->dlpi_phdr == segments() && info->dlpi_name[0])
        *(const char **)path = info->dlpi_name;
    return 0;
}

static struct file_facts file_facts(void)
{
    static struct file_facts facts;
    static bool is_known;
    if (!is_known) {
        const char *path = "/proc/self/exe";
        if (!module.is_program)
            dl_iterate_phdr(note_own_path, &path);
        facts = read_module_file(path, &__ehdr_start);
        is_known = true;
    }
    return facts;
}

/* For when the records cannot tell: there are none, or they fit both 9 and 10. */
static uint32_t likely_version(void)
{
    return file_facts().version ?: 10;
}

/* In doubt a child inherits. That only repeats some counts, where the opposite mistake gives wrong
 * coverage. One-byte counters are never subtracted. */
static bool should_inherit_counts(void)
{
    if (module.version_word & (RAW_IR_LEVEL | RAW_BYTE_COUNTERS) || module.counters.size == 0)
        return false;
    const char *forced = secure_getenv("HONE_FORK_INHERITS");
    return forced && *forced ? *forced != '0' : !file_facts().lacks_coverage_mapping;
}

/* Versions 9 and 10 differ only in where a record has the size of its bitmap. */
static bool has_bitmap_size_of(uint32_t version)
{
    for (size_t i = 0; module.bitmap.size && i < module.record_count; i++)
        if (value_word(module_record(i) + SHAPES[version].bitmap_size))
            return true;
    return false;
}

static bool find_version(void)
{
    if (SECTION(data).size == 0)
        return try_version(likely_version());
    module.shape = SHAPES[10];
    if (split_records() && has_bitmap_size_of(9) && try_version(9))
        return true;
    if (try_version(10))
        return has_bitmap_size_of(10) || likely_version() != 9 || try_version(9);
    return try_version(8) || try_version(11);
}

static const char *choose_version(void)
{
    const char *forced = secure_getenv("HONE_RAW_VERSION");
    module.version_word = __llvm_profile_raw_version;
    unsigned long version = (uint32_t)module.version_word;
    if (!version && forced && *forced)
        version = strtoul(forced, NULL, 10) ?: 1;
    if (version && (version < OLDEST_RAW_VERSION || version > NEWEST_RAW_VERSION))
        return "the raw profile version is not one of 8 to 11 (clang 14 to 23)";
    if (version ? !try_version((uint32_t)version) : !find_version())
        return "objects from incompatible compilers are linked together: rebuild them with one";
    module.version_word |= module.version;
    return NULL;
}

static void add_interposed(size_t *count, uint64_t address, uint32_t size, size_t number)
{
    if (is_outside(address))
        module.interposed[(*count)++] = (struct interposed){address, size, (uint32_t)number};
}

/* Shellsort, as qsort may call malloc. */
static void sort_interposed(void)
{
    struct interposed *items = module.interposed;
    for (size_t gap = module.interposed_count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (size_t i = gap; i < module.interposed_count; i++) {
            struct interposed item = items[i];
            size_t at = i;
            for (; at >= gap && items[at - gap].address > item.address; at -= gap)
                items[at] = items[at - gap];
            items[at] = item;
        }
    }
}

static size_t vtable_count(void)
{
    return module.vtables.size / sizeof(struct vtable_record);
}

static const struct vtable_record *vtable(size_t index)
{
    return (const struct vtable_record *)module.vtables.start + index;
}

static bool index_sites(void)
{
    for (size_t i = 0; i < vtable_count(); i++)
        module.interposed_count += is_outside(vtable(i)->address);
    module.first_sites = take_pages(module.record_count * sizeof *module.first_sites);
    module.interposed = take_pages(module.interposed_count * sizeof *module.interposed);
    if (!module.first_sites || !module.interposed)
        return false;
    size_t site = 0, count = 0;
    for (size_t i = 0; i < module.record_count; i++) {
        module.first_sites[i] = (uint32_t)site;
        site += record_site_total(module_record(i));
        add_interposed(&count, word_at(module_record(i) + module.shape.address), 1, i);
    }
    for (size_t i = 0; i < vtable_count(); i++)
        add_interposed(&count, vtable(i)->address, vtable(i)->size, module.record_count + i);
    sort_interposed();
    return true;
}

const char *module_survey(void)
{
    module.counters = SECTION(cnts);
    module.bitmap = SECTION(bits);
    module.names = SECTION(names);
    module.heads = SECTION(vals);
    module.vtables = SECTION(vtab);
    module.vtable_names = SECTION(vns);
    module.compiler_node_count = SECTION(vnds).size / 24;
    module.can_map = owns_its_pages(module.counters) && owns_its_pages(module.bitmap);
    read_segments();
    const char *problem = choose_version();
    if (problem)
        return problem;

    module.inherits_counts = should_inherit_counts();

    const uint64_t facts[] = {module.version_word, module.counters.size, module.bitmap.size,
                              module.names.size,   module.vtables.size,  module.vtable_names.size};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        module.identity = mix(module.identity, facts[i]);
    for (size_t i = 0; i < module.build_id.size; i++)
        module.identity = mix(module.identity, module.build_id.start[i]);
    for (size_t i = 0; i < vtable_count(); i++)
        module.identity = mix(module.identity, module_export_vtable(i).address);
    return module.site_count && !index_sites() ? "out of memory" : NULL;
}

void module_release(void)
{
    /* Zeros, and not a hole: at exit, other threads may still be reading. */
    if (module.first_sites)
        system_map_zeros(module.first_sites, module.record_count * sizeof *module.first_sites);
}

void module_export_record(size_t index, uint8_t *out)
{
    /* The header gives 0 as each section's distance from the first record. */
    const struct record_shape shape = module.shape;
    const uint8_t *record = module_record(index);
    uint64_t position = index * shape.size;
    for (size_t at = 0; at < shape.size; at += 8)
        set_word(out + at, word_at(record + at));
    set_word(out + RECORD_COUNTERS,
             record_target(record, RECORD_COUNTERS, module.counters) - position);
    if (record_bitmap_size(record))
        set_word(out + shape.bitmap, record_target(record, shape.bitmap, module.bitmap) - position);
    set_word(out + shape.address, own_key(word_at(record + shape.address), index));
    set_word(out + shape.heads, 0);
}

struct vtable_record module_export_vtable(size_t index)
{
    struct vtable_record record = *vtable(index);
    record.address = own_key(record.address, module.record_count + index);
    return record;
}

uint64_t module_key_of(uint64_t address, unsigned position)
{
    if (!is_outside(address))
        return own_key(address, 0);
    size_t low = 0, high = module.interposed_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct interposed *item = &module.interposed[middle];
        if (address - item->address < item->size)
            return own_key(item->address, item->number) + (address - item->address);
        if (address < item->address)
            high = middle;
        else
            low = middle + 1;
    }
    return KEY_UNKNOWN | position << 12 | (address & 0xfff);
}

uint64_t module_address_of(uint64_t key)
{
    size_t number = (key & ~KEY_INTERPOSED) >> 32;
    if (key < module.memory.size)
        return key ? (uintptr_t)module.memory.start + key : 0;
    if (!(key & KEY_INTERPOSED) || number >= module.record_count + vtable_count())
        return key;
    return number < module.record_count
               ? word_at(module_record(number) + module.shape.address)
               : vtable(number - module.record_count)->address + (uint32_t)key;
}
