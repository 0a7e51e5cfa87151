/* Damages an output of hone, for the tests of the self-check.
 *
 *     mutate ORIGINAL OUTPUT NAME          writes mutant.original and mutant, with one fault
 *     mutate ORIGINAL OUTPUT SEED COUNT    flips COUNT random bits, one at a time. It writes each
 *                                          file that passes the check as survivor-N, and prints
 *                                          "survivor-N REGION ADDRESS BIT". A COUNT of 0 tries
 * every bit, and writes no files. */
#include "arch/arch.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/random.h"
#include "dwarf/exceptions.h"
#include "dwarf/frames.h"
#include "elf/address_map.h"
#include "elf/sections.h"
#include "verify/verify.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

struct subject {
    struct buffer original_bytes, output_bytes;
    struct image original, output;
    const struct arch *arch;
    map_range_vector ranges;
    struct frames frames; /* the output's */
};

/* Everything stays reachable from here, so exiting leaks nothing. */
static struct subject s;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "mutate: %s\n", what);
    exit(2);
}

static void load(const char *path, struct buffer *bytes, struct image *image)
{
    struct file file;
    struct error err;
    require(file_open(&file, path, &err), err.cause);
    buffer_bytes(bytes, file.data, file.size);
    file_close(&file);
    require(image_parse(image, path, bytes->data, bytes->size, &err), err.cause);
}

static void save(const char *path, const struct buffer *bytes)
{
    FILE *file = fopen(path, "w");
    require(file && fwrite(bytes->data, bytes->size, 1, file) == 1 && fclose(file) == 0 &&
                chmod(path, 0755) == 0,
            "cannot write a mutant");
}

static uint8_t *writable(const void *in_output)
{
    return s.output_bytes.data + ((const uint8_t *)in_output - s.output_bytes.data);
}

static uint8_t *bytes_at(uint64_t address)
{
    struct cursor bytes = image_bytes_at(&s.output, address);
    require(!bytes.failed, "an address is not loaded");
    return writable(bytes.data);
}

static const Elf64_Shdr *section(const char *name)
{
    const Elf64_Shdr *found = image_section(&s.output, name);
    require(found, name);
    return found;
}

/* In the output, the lowest address with that name is the original's and the next is its copy. */
static const Elf64_Sym *symbol(const char *name, bool is_copy)
{
    const struct symbol_table *table = &s.output.symtab;
    for (size_t i = 1; i < table->count; i++)
        if (strcmp(symbol_name(table, &table->symbols[i]), name) == 0 &&
            (table->symbols[i].st_value >= section(SECTION_CODE)->sh_addr) == is_copy)
            return &table->symbols[i];
    require(false, name);
    return NULL;
}

static bool is_x86(void)
{
    return s.arch == &arch_x86_64;
}

static struct insn insn_at(uint64_t address)
{
    struct cursor bytes = image_bytes_at(&s.output, address);
    struct insn insn;
    s.arch->decode((struct code){bytes.data, address, bytes.size}, &insn);
    return insn;
}

/* The first instruction of that kind in a function. */
static uint64_t find_insn(const Elf64_Sym *function, enum insn_kind kind)
{
    uint64_t address = function->st_value;
    while (insn_at(address).kind != kind) {
        address += insn_at(address).size;
        require(address < function->st_value + function->st_size, "no such instruction");
    }
    return address;
}

/* The first instruction of that kind in any range of that kind. */
static uint64_t find_in_ranges(enum range_kind range_kind, enum insn_kind kind)
{
    for (const struct map_range *range = s.ranges.items; range < s.ranges.items + s.ranges.count;
         range++)
        for (uint64_t at = range->address;
             range->kind == range_kind && at < range->address + range->size; at += insn_at(at).size)
            if (insn_at(at).kind == kind)
                return at;
    require(false, "no such range");
    return 0;
}

/* Of a direct jump or call. */
static void retarget(uint64_t address, uint64_t target)
{
    uint8_t *bytes = bytes_at(address);
    uint64_t size = insn_at(address).size;
    if (!is_x86())
        store_u32(bytes, (load_u32(bytes) & 0xfc000000) | ((target - address) >> 2 & 0x3ffffff));
    else if (size == 2)
        bytes[1] = (uint8_t)(target - address - size);
    else
        store_u32(bytes + size - 4, (uint32_t)(target - address - size));
}

/* Fills it with instructions that add one to the first register. */
static void write_increments(uint64_t address, size_t size)
{
    for (size_t i = 0; i < size; i += 4) {
        const uint32_t word = is_x86() ? 0xc0ffc0ff : 0x91000400;
        memcpy(bytes_at(address + i), &word, MINIMUM(size - i, sizeof word));
    }
}

static void write_nop(uint64_t address)
{
    store_u32(bytes_at(address), is_x86() ? 0x00401f0f : 0xd503201f);
}

static void change_instruction(void)
{
    uint64_t address = find_in_ranges(RANGE_COPIED, INSN_RETURN);
    bytes_at(address)[0] = is_x86() ? 0x90 : 0xa0; /* nop; ret x29 */
}

static void invert_branch(void)
{
    uint8_t *branch = bytes_at(find_in_ranges(RANGE_COPIED, INSN_BRANCH));
    branch[is_x86() ? branch[0] == 0x0f : branch[3] == 0x54 ? 0 : 3] ^= 1;
}

static void call_another_function(void)
{
    retarget(find_in_ranges(RANGE_COPIED, INSN_CALL), symbol("less", false)->st_value);
}

static void jump_to_itself(void)
{
    uint64_t jump = find_in_ranges(RANGE_ADDED, INSN_JUMP);
    retarget(jump, jump);
}

static void drop_marker(void)
{
    write_nop(find_in_ranges(RANGE_COPIED, INSN_MARKER));
}

static void add_unmapped_code(void)
{
    const struct map_range *last = &VECTOR_LAST(&s.ranges);
    write_increments(last->address + last->size, s.arch->insn_alignment);
}

static void change_runtime(void)
{
    bytes_at(section(SECTION_RUNTIME)->sh_addr + 1024)[0] ^= 1;
}

static void insert_instruction(void)
{
    uint64_t jump = find_in_ranges(RANGE_ADDED, INSN_JUMP);
    write_increments(jump, insn_at(jump).size);
}

/* The nth instruction of inserted code that refers to the counters. */
static uint64_t find_counter_reference(unsigned n)
{
    for (size_t i = 0; i < s.ranges.count; i++) {
        const struct map_range *range = &s.ranges.items[i];
        uint64_t at = range->address + (is_x86() ? 0 : 4);
        if (range->kind == RANGE_ADDED && range->size > 4 &&
            insn_at(at).reference >= REFERENCE_ADDRESS && n-- == 0)
            return at;
    }
    require(false, "no counter");
    return 0;
}

static void count_in_data(void)
{
    uint64_t at = find_counter_reference(0), data = section(".data")->sh_addr;
    uint8_t *bytes = bytes_at(at);
    uint32_t pages = (uint32_t)((data >> 12) - (at >> 12));
    if (is_x86())
        store_u32(bytes + insn_at(at).size - 4, (uint32_t)(data - at - insn_at(at).size));
    else
        store_u32(bytes, 0x90000010 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5);
}

static void share_counter(void)
{
    uint64_t first = find_counter_reference(0), second = find_counter_reference(1);
    uint64_t size = insn_at(second).size;
    if (is_x86())
        store_u32(bytes_at(second + size - 4), (uint32_t)(insn_at(first).target - second - size));
    else /* the add after adrp; both counters are on one page */
        memcpy(bytes_at(second + 4), bytes_at(first + 4), 4);
}

/* Inserted code that has pushed something ends with another register or stack pointer. */
static void unbalance_stack(void)
{
    const char *pattern = is_x86() ? "\x48\x8d\x64\x24\x80" : "\xf0\x47\xc1\xa8";
    const Elf64_Shdr *text = section(SECTION_CODE);
    uint8_t *found = memmem(bytes_at(text->sh_addr), text->sh_size, pattern, strlen(pattern));
    require(found, "no use of the stack");
    found[is_x86() ? 4 : 2] ^= is_x86() ? 8 : 3;
}

/* On x86-64, a counter update that keeps the flags becomes incq and nops. */
static void destroy_live_flags(void)
{
    enum { UPDATE_SIZE = 33, LOAD_OFFSET = 6, LOAD_SIZE = 7 };
    const Elf64_Sym *copy = symbol("three_way", true);
    uint8_t *found =
        memmem(bytes_at(copy->st_value), copy->st_size, "\x48\x8d\x64\x24\x80\x50", LOAD_OFFSET);
    require(found, "no update keeps the flags");
    memset(found, 0x90, LOAD_OFFSET);
    found[LOAD_OFFSET + 1] = 0xff;
    memset(found + LOAD_OFFSET + LOAD_SIZE, 0x90, UPDATE_SIZE - LOAD_OFFSET - LOAD_SIZE);
}

/* The branch of a function's first guard. */
static uint64_t find_guard_branch(const char *name)
{
    const Elf64_Sym *copy = symbol(name, true);
    for (const struct map_range *range = s.ranges.items; range < s.ranges.items + s.ranges.count;
         range++)
        if (range->kind == RANGE_GUARD && range->address - copy->st_value < copy->st_size)
            return find_insn(&(Elf64_Sym){.st_value = range->address, .st_size = range->size},
                             INSN_BRANCH);
    require(false, "no guard");
    return 0;
}

/* The comparison before the branch ends in, or holds, the index of the case. */
static void guard_another_case(void)
{
    bytes_at(find_guard_branch("choose") - (is_x86() ? 1 : 3))[0] ^= 4;
}

static void guard_another_index(void)
{
    bytes_at(find_guard_branch("choose") - (is_x86() ? 2 : 4))[0] ^= is_x86() ? 1 : 32;
}

static void guard_on_another_register(void)
{
    uint64_t branch = find_guard_branch("work");
    /* mov -8(%rsp), %r11 restores another register; eor reads another. */
    bytes_at(branch - (is_x86() ? 3 : 2))[0] ^= is_x86() ? 8 : 1;
}

static void change_constant(void)
{
    bytes_at(section(".rodata")->sh_addr)[0] ^= 1;
}

static void change_old_code(void)
{
    bytes_at(find_insn(symbol("choose", false), INSN_INDIRECT_JUMP))[1] ^= 1;
}

static void patch_to_another_function(void)
{
    retarget(find_insn(symbol("work", false), INSN_JUMP), symbol("choose", true)->st_value);
}

static void make_code_writable(void)
{
    const Elf64_Phdr *segment = image_segment_at(&s.output, section(".text")->sh_addr);
    writable(&segment->p_flags)[0] |= PF_W;
}

static void move_entry_point(void)
{
    store_u64(writable(&s.output.header->e_entry), symbol("main", false)->st_value);
}

/* Where the file holds the first pointer to the copy. */
static uint8_t *find_vtable_entry(const char *method)
{
    uint64_t copy = symbol(method, true)->st_value;
    uint8_t *found =
        memmem(s.output_bytes.data, section(SECTION_CODE)->sh_offset, &copy, sizeof copy);
    require(found, "no vtable entry was changed");
    return found;
}

static void swap_vtable_entries(void)
{
    uint8_t *a = find_vtable_entry("_ZNK6Square4areaEi"),
            *b = find_vtable_entry("_ZNK5Strip4areaEi");
    uint64_t first = load_u64(a);
    store_u64(a, load_u64(b));
    store_u64(b, first);
}

static void repeat_table_entry(void)
{
    uint8_t *table = bytes_at(section(SECTION_CONSTANTS)->sh_addr);
    memcpy(table + 8, table, 8);
}

/* The same change in both files makes the folded function differ from the one that has the copy. */
static void change_folded_function(void)
{
    const Elf64_Sym *twin = symbol("twin_b", false);
    uint64_t address = find_insn(twin, INSN_RETURN);
    struct cursor original = image_bytes_at(&s.original, address);
    bytes_at(address)[0] = is_x86() ? 0x90 : 0xa0;
    s.original_bytes.data[original.data - s.original_bytes.data] = bytes_at(address)[0];
}

static const struct fde *record_of(const Elf64_Sym *function)
{
    for (size_t i = 0; i < s.frames.fdes.count; i++)
        if (s.frames.fdes.items[i].start == function->st_value)
            return &s.frames.fdes.items[i];
    require(false, "no unwind record");
    return NULL;
}

static void change_frame_size_of(const Elf64_Sym *function)
{
    enum { DEFINE_CFA_OFFSET = 0x0e };
    const struct fde *fde = record_of(function);
    const uint8_t *found = memchr(fde->program, DEFINE_CFA_OFFSET, fde->program_size);
    require(found, "no frame");
    writable(found)[1] ^= 16;
}

static void change_new_frame_size(void)
{
    change_frame_size_of(symbol("work", true));
}

static void change_old_frame_size(void)
{
    change_frame_size_of(symbol("work", false));
}

static void swap_index_entries(void)
{
    enum { HEAD_SIZE = 12 };
    uint8_t *table = bytes_at(image_segment(&s.output, PT_GNU_EH_FRAME)->p_vaddr + HEAD_SIZE);
    uint32_t first = load_u32(table + 4);
    store_u32(table + 4, load_u32(table + 12));
    store_u32(table + 12, first);
}

static void use_old_index(void)
{
    const Elf64_Phdr *old = image_segment(&s.original, PT_GNU_EH_FRAME);
    memcpy(writable(image_segment(&s.output, PT_GNU_EH_FRAME)), old, sizeof *old);
}

static void move_landing_pad(void)
{
    struct cursor in = image_bytes_at(&s.output, record_of(symbol("work", true))->lsda);
    cursor_bytes(&in, 2);
    cursor_uleb(&in); /* the end of the types */
    cursor_u8(&in);
    cursor_uleb(&in); /* the size of the call sites */
    for (uint8_t *pad = NULL; !pad; cursor_uleb(&in)) {
        cursor_uleb(&in);
        cursor_uleb(&in);
        pad = writable(in.data + in.pos);
        if (cursor_uleb(&in))
            *pad ^= 16;
        else
            pad = NULL;
        require(!in.failed, "no landing pad");
    }
}

static const struct {
    const char *name;
    void (*apply)(void);
} MUTATIONS[] = {
#define MUTATION(name) \
    {                  \
#name, name    \
    }
    MUTATION(change_instruction),
    MUTATION(invert_branch),
    MUTATION(call_another_function),
    MUTATION(jump_to_itself),
    MUTATION(drop_marker),
    MUTATION(add_unmapped_code),
    MUTATION(change_runtime),
    MUTATION(insert_instruction),
    MUTATION(count_in_data),
    MUTATION(share_counter),
    MUTATION(unbalance_stack),
    MUTATION(destroy_live_flags),
    MUTATION(guard_on_another_register),
    MUTATION(guard_another_index),
    MUTATION(guard_another_case),
    MUTATION(change_constant),
    MUTATION(change_old_code),
    MUTATION(patch_to_another_function),
    MUTATION(make_code_writable),
    MUTATION(move_entry_point),
    MUTATION(swap_vtable_entries),
    MUTATION(repeat_table_entry),
    MUTATION(change_folded_function),
    MUTATION(change_new_frame_size),
    MUTATION(change_old_frame_size),
    MUTATION(swap_index_entries),
    MUTATION(use_old_index),
    MUTATION(move_landing_pad),
};

static void apply_mutation(const char *name)
{
    size_t i = 0;
    while (i < COUNT_OF(MUTATIONS) && strcmp(MUTATIONS[i].name, name) != 0)
        i++;
    require(i < COUNT_OF(MUTATIONS), "no such mutation");
    MUTATIONS[i].apply();
    save("mutant.original", &s.original_bytes);
    save("mutant", &s.output_bytes);
}

struct region {
    const char *name;
    uint64_t address, size;
    uint32_t weight;
};

enum { REGION_LIMIT = 128 };

/* What hone wrote gets most of the flips. */
static size_t list_regions(struct region regions[REGION_LIMIT])
{
    size_t count = 0;
    regions[count++] = (struct region){"header", s.output.start, sizeof(Elf64_Ehdr), 2};
    for (uint32_t i = 1; i < s.output.section_count && count < REGION_LIMIT; i++) {
        const Elf64_Shdr *header = &s.output.sections[i];
        const char *name = image_section_name(&s.output, header);
        bool is_added = header->sh_addr >= s.original.end || strcmp(name, SECTION_HEADERS) == 0;
        if ((header->sh_flags & SHF_ALLOC) && image_section_bytes(&s.output, header).size &&
            strcmp(name, SECTION_PADDING) != 0 && strcmp(name, SECTION_SPARE_HEADERS) != 0)
            regions[count++] = (struct region){name, header->sh_addr, header->sh_size,
                                               strcmp(name, SECTION_CODE) == 0 ? 60
                                               : is_added                      ? 6
                                                                               : 1};
    }
    return count;
}

static void try_flip(const struct region *region, uint64_t bit, bool keeps_file)
{
    static unsigned survivors;
    uint8_t *byte = bytes_at(region->address + bit / 8);
    struct verdict verdict;
    struct error err;
    *byte ^= (uint8_t)(1U << bit % 8);
    if (verify_files((struct elf_bytes){"", s.original_bytes.data, s.original_bytes.size, NULL},
                     (struct elf_bytes){"", s.output_bytes.data, s.output_bytes.size, NULL},
                     &verdict, &err) &&
        first_violated_rule(&verdict) == VERIFY_RULE_COUNT) {
        char name[32];
        snprintf(name, sizeof name, "survivor-%u", ++survivors);
        printf("%s %s 0x%" PRIx64 " %u\n", name, region->name, region->address + bit / 8,
               (unsigned)(bit % 8));
        if (keeps_file)
            save(name, &s.output_bytes);
    }
    *byte ^= (uint8_t)(1U << bit % 8);
}

static void flip_bits(uint64_t seed, uint64_t flips)
{
    static struct region regions[REGION_LIMIT];
    size_t count = list_regions(regions);
    uint32_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += regions[i].weight;
        for (uint64_t bit = 0; flips == 0 && bit < 8 * regions[i].size; bit++)
            try_flip(&regions[i], bit, false);
    }
    for (uint64_t i = 0; i < flips; i++) {
        const struct region *region = regions;
        for (uint32_t rest = random_below(&seed, total); rest >= region->weight; region++)
            rest -= region->weight;
        try_flip(region, random_below(&seed, (uint32_t)(8 * region->size)), true);
    }
}

int main(int argc, char **argv)
{
    struct error err;
    require(argc == 4 || argc == 5, "usage: mutate ORIGINAL OUTPUT NAME, or with SEED COUNT");
    parallel_set_workers(1);
    load(argv[1], &s.original_bytes, &s.original);
    load(argv[2], &s.output_bytes, &s.output);
    s.arch = arch_for(&s.output, &err);
    require(s.arch && address_map_read(&s.output, &s.ranges, &err), err.cause);
    const Elf64_Shdr *frames = section(".eh_frame");
    require(frames_read(&s.frames, bytes_at(frames->sh_addr), frames->sh_size, frames->sh_addr,
                        argv[2], &err),
            err.cause);
    if (argc == 4)
        apply_mutation(argv[3]);
    else
        flip_bits(strtoull(argv[3], NULL, 10), strtoull(argv[4], NULL, 10));
    return 0;
}
