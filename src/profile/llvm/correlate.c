#include "profile/llvm/correlate.h"

#include "dwarf/walk.h"

#include <dwarf.h>
#include <pthread.h>

enum { TAG_LLVM_ANNOTATION = 0x6000, MADE_VERSION = 10 };

/* Records are made anew, in one format and without repeats, whichever way the binary has them. */
struct binary {
    struct file file;
    struct debug_file elf;
    struct build_id id;
    GElf_Shdr counters, bitmap;
    struct buffer records, made_names;
    struct cursor names;
    struct table seen_counters;
};

struct correlator {
    struct llvm_correlator base;
    pthread_mutex_t lock;
    const char *const *paths;
    size_t count;
    struct binary *binaries;
};

struct record {
    uint64_t name_hash, hash, counters, bitmap;
    uint32_t counter_count, bitmap_size;
};

static GElf_Shdr find_section(const struct debug_file *elf, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->elf, section));)
        if (gelf_getshdr(section, &header) &&
            strcmp(debug_file_section_name(elf, &header), name) == 0)
            return header;
    return (GElf_Shdr){0};
}

static struct cursor section_bytes(const struct binary *binary, const char *name)
{
    GElf_Shdr header = find_section(&binary->elf, name);
    bool is_there = header.sh_type == SHT_PROGBITS &&
                    range_fits(header.sh_offset, header.sh_size, binary->file.size);
    return is_there ? cursor_make(binary->file.data + header.sh_offset, header.sh_size)
                    : (struct cursor){0};
}

/* A function that the linker dropped points outside the counters. */
static bool add_record(struct binary *binary, struct record record)
{
    uint32_t next = (uint32_t)binary->seen_counters.count;
    if (record.counters - binary->counters.sh_addr >= binary->counters.sh_size ||
        table_intern(&binary->seen_counters, record.counters, next) != next)
        return false;
    struct llvm_record_format format = llvm_record_format(MADE_VERSION, 8);
    uint8_t *made = memset(buffer_extend(&binary->records, format.size), 0, format.size);
    store_u64(made, record.name_hash);
    store_u64(made + 8, record.hash);
    store_u64(made + format.counters, record.counters);
    store_u64(made + format.bitmap, record.bitmap);
    store_u32(made + format.counter_count, record.counter_count);
    store_u32(made + format.bitmap_size, record.bitmap_size);
    return true;
}

static void read_sections(struct binary *binary, struct llvm_record_format format)
{
    struct cursor in = section_bytes(binary, "__llvm_covdata");
    binary->names = section_bytes(binary, "__llvm_covnames");
    for (const uint8_t *at; (at = cursor_bytes(&in, format.size));) {
        struct record record = {load_u64(at), load_u64(at + 8),
                                .counter_count = load_u32(at + format.counter_count)};
        memcpy(&record.counters, at + format.counters, format.pointer_size);
        if (format.bitmap && binary->bitmap.sh_size) {
            memcpy(&record.bitmap, at + format.bitmap, format.pointer_size);
            record.bitmap_size = load_u32(at + format.bitmap_size);
        }
        add_record(binary, record);
    }
}

static bool variable_address(Dwarf_Die *variable, uint64_t *address)
{
    Dwarf_Attribute location, entry;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) != 0 || count == 0)
        return false;
    *address = operations[0].number;
    return operations[0].atom == DW_OP_addr ||
           (dwarf_getlocation_attr(&location, &operations[0], &entry) == 0 &&
            dwarf_formaddr(&entry, address) == 0);
}

/* A function's counters are a variable, with its name, hash and size as annotations. */
static void read_variable(void *context, Dwarf_Die *variable)
{
    struct binary *binary = context;
    Dwarf_Die note;
    Dwarf_Word hash = 0, count = 0;
    const char *name = NULL;
    for (int end = dwarf_child(variable, &note); !end; end = dwarf_siblingof(&note, &note)) {
        Dwarf_Attribute value;
        const char *key = dwarf_diename(&note);
        if (dwarf_tag(&note) != TAG_LLVM_ANNOTATION || !key ||
            !dwarf_attr(&note, DW_AT_const_value, &value))
            continue;
        if (strcmp(key, "Function Name") == 0)
            name = dwarf_formstring(&value);
        else if (strcmp(key, "CFG Hash") == 0)
            dwarf_formudata(&value, &hash);
        else if (strcmp(key, "Num Counters") == 0)
            dwarf_formudata(&value, &count);
    }
    struct record record = {.hash = hash, .counter_count = (uint32_t)count};
    if (!name || !*name || !variable_address(variable, &record.counters))
        return;
    record.name_hash = llvm_name_hash(name, strlen(name));
    if (add_record(binary, record)) {
        buffer_uleb(&binary->made_names, strlen(name));
        buffer_uleb(&binary->made_names, 0);
        buffer_text(&binary->made_names, name);
    }
}

static void read_dwarf(struct binary *binary)
{
    walk_dies(&binary->elf, DW_TAG_variable, read_variable, binary);
    binary->names = cursor_make(binary->made_names.data, binary->made_names.size);
}

static bool open_binary(struct binary *binary, const char *path, struct error *err)
{
    if (binary->elf.elf)
        return true;
    file_close(&binary->file);
    if (!file_open(&binary->file, path, err) || !debug_file_open(&binary->elf, path, err))
        return false;
    binary->id = debug_file_build_id(&binary->elf);
    binary->counters = find_section(&binary->elf, "__llvm_prf_cnts");
    binary->bitmap = find_section(&binary->elf, "__llvm_prf_bits");
    return true;
}

static bool take_records(struct binary *binary, struct llvm_raw *raw, struct error *err)
{
    /* A front-end profile has no flags, so only the binary tells where its records are. */
    bool from_dwarf = raw->flags & LLVM_DEBUG_CORRELATED ||
                      (!(raw->flags & LLVM_IR) && !section_bytes(binary, "__llvm_covdata").size);
    if (binary->records.size == 0 && from_dwarf)
        read_dwarf(binary);
    else if (binary->records.size == 0)
        read_sections(binary, raw->format);
    if (binary->records.size == 0)
        return FAIL(err, binary->file.path, "name the binary as it was before it was stripped",
                    "it has no function records in %s",
                    !from_dwarf            ? "a section __llvm_covdata"
                    : raw->flags & LLVM_IR ? "its debug information"
                                           : "its debug information or a section __llvm_covdata");
    raw->format = llvm_record_format(MADE_VERSION, 8);
    raw->records_file = &binary->file;
    raw->records = cursor_make(binary->records.data, binary->records.size);
    raw->record_count = binary->records.size / raw->format.size;
    raw->names = binary->names;
    raw->counters_delta = binary->counters.sh_addr;
    raw->bitmap_delta = binary->bitmap.sh_addr;
    raw->relative_records = false;
    return true;
}

static bool supply_locked(struct correlator *c, struct llvm_raw *raw, struct error *err)
{
    struct cursor ids = raw->binary_ids;
    struct llvm_binary_id id = {.bytes = ids.data};
    if (ids.size && !llvm_take_binary_id(&raw->source, &ids, &id, err))
        return false;
    struct build_id wanted = build_id_make(id.bytes, id.size);
    for (size_t i = 0; i < c->count; i++) {
        struct binary *binary = &c->binaries[i];
        if (!open_binary(binary, c->paths[i], err))
            return false;
        if (wanted.size ? build_id_equal(&wanted, &binary->id)
                        : binary->counters.sh_size == raw->counters.size)
            return take_records(binary, raw, err);
    }
    return FAIL(err, raw->source.file->path, "name the very binary that wrote it",
                "it has build id '%s' and %zu bytes of counters, but %s has '%s' and %zu",
                build_id_text(&wanted).text, raw->counters.size, c->paths[0],
                build_id_text(&c->binaries[0].id).text, (size_t)c->binaries[0].counters.sh_size);
}

static bool supply(struct llvm_correlator *self, struct llvm_raw *raw, struct error *err)
{
    if (raw->source.big_endian)
        return FAIL(err, raw->source.file->path, "convert it with llvm-profdata first",
                    "hone does not correlate big-endian profiles");
    struct correlator *c = (struct correlator *)self;
    pthread_mutex_lock(&c->lock);
    bool ok = supply_locked(c, raw, err);
    pthread_mutex_unlock(&c->lock);
    return ok;
}

struct llvm_correlator *llvm_correlator_new(const char *const *paths, size_t count)
{
    if (count == 0)
        return NULL;
    struct correlator *c = ALLOCATE(struct correlator, 1);
    *c = (struct correlator){
        {supply}, PTHREAD_MUTEX_INITIALIZER, paths, count, ALLOCATE(struct binary, count)};
    return &c->base;
}

void llvm_correlator_free(struct llvm_correlator *correlator)
{
    struct correlator *c = (struct correlator *)correlator;
    if (!c)
        return;
    for (size_t i = 0; i < c->count; i++) {
        struct binary *binary = &c->binaries[i];
        file_close(&binary->file);
        debug_file_close(&binary->elf);
        buffer_free(&binary->records);
        buffer_free(&binary->made_names);
        table_free(&binary->seen_counters);
    }
    free(c->binaries);
    free(c);
}
