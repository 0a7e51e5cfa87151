#include "dwarf/symbolizer.h"

#include "dwarf/frame_index.h"
#include "dwarf/symbol_index.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

struct symbolizer {
    char *path;
    struct debug_file binary, separate;
    struct binary_facts facts;
    struct symbol_index symbols;
    struct frame_index frames;
    Dwarf *dwarf;
    struct arena arena;
    bool separate_sought, symbols_read, dwarf_read;
};

struct build_id build_id_make(const void *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)MINIMUM(size, BUILD_ID_LIMIT)};
    if (size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text result = {""};
    for (size_t i = 0; i < id->size; i++)
        snprintf(result.text + 2 * i, 3, "%02x", id->bytes[i]);
    return result;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return memcmp(a->bytes, b->bytes, BUILD_ID_LIMIT) == 0;
}

static void read_facts(struct symbolizer *symbolizer)
{
    Elf *elf = symbolizer->binary.elf;
    GElf_Ehdr header;
    GElf_Phdr segment;
    VECTOR(struct load_segment) segments = {0};
    gelf_getehdr(elf, &header);
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            VECTOR_PUSH(&segments,
                        (struct load_segment){segment.p_vaddr, segment.p_memsz, segment.p_offset,
                                              segment.p_filesz, segment.p_flags & PF_X});
    symbolizer->facts = (struct binary_facts){
        .build_id = debug_file_build_id(&symbolizer->binary),
        .segments = ARENA_COPY_VECTOR(&symbolizer->arena, &segments),
        .segment_count = segments.count,
        .machine = header.e_machine,
        .position_independent = header.e_type == ET_DYN,
    };
    VECTOR_FREE(&segments);
}

struct symbolizer *symbolizer_open(const char *path, struct error *err)
{
    struct debug_file binary;
    if (!debug_file_open(&binary, path, err))
        return NULL;
    struct symbolizer *symbolizer = ALLOCATE(struct symbolizer, 1);
    symbolizer->path = copy_string(path);
    symbolizer->binary = binary;
    read_facts(symbolizer);
    if (symbolizer->facts.segment_count > 0)
        return symbolizer;
    error_set(err, path, "name a whole, linked program or shared library",
              "it has no segments to load");
    symbolizer_close(symbolizer);
    return NULL;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    symbol_index_free(&symbolizer->symbols);
    frame_index_free(&symbolizer->frames);
    dwarf_end(symbolizer->dwarf);
    debug_file_close(&symbolizer->separate);
    debug_file_close(&symbolizer->binary);
    arena_free(&symbolizer->arena);
    free(symbolizer->path);
    free(symbolizer);
}

const struct binary_facts *symbolizer_facts(const struct symbolizer *symbolizer)
{
    return &symbolizer->facts;
}

bool symbolizer_address_of_offset(const struct symbolizer *symbolizer, uint64_t offset,
                                  uint64_t *address)
{
    for (size_t i = 0; i < symbolizer->facts.segment_count; i++) {
        const struct load_segment *segment = &symbolizer->facts.segments[i];
        if (offset - segment->offset < segment->file_size) {
            *address = segment->address + (offset - segment->offset);
            return true;
        }
    }
    return false;
}

static const struct debug_file *separate_file(struct symbolizer *symbolizer)
{
    if (!symbolizer->separate_sought && !debug_file_has_dwarf(&symbolizer->binary))
        debug_file_find_separate(&symbolizer->binary, symbolizer->path, &symbolizer->separate);
    symbolizer->separate_sought = true;
    return &symbolizer->separate;
}

const struct code_symbol *symbolizer_symbol(struct symbolizer *symbolizer, uint64_t address)
{
    if (!symbolizer->symbols_read)
        symbol_index_build(&symbolizer->symbols, &symbolizer->binary, separate_file(symbolizer));
    symbolizer->symbols_read = true;
    uint32_t found = spans_find(&symbolizer->symbols.spans, address);
    return found == NO_INDEX ? NULL : &symbolizer->symbols.symbols.items[found];
}

static uint64_t lowest_code_address(Elf *elf)
{
    uint64_t lowest = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            lowest = MINIMUM(lowest, header.sh_addr);
    return lowest;
}

static struct frame_index *frame_index(struct symbolizer *symbolizer)
{
    if (symbolizer->dwarf_read)
        return &symbolizer->frames;
    symbolizer->dwarf_read = true;
    const struct debug_file *file = separate_file(symbolizer);
    if (!file->elf)
        file = &symbolizer->binary;
    symbolizer->dwarf = debug_file_begin_dwarf(file, &symbolizer->arena);
    if (symbolizer->dwarf)
        frame_index_build(&symbolizer->frames, symbolizer->dwarf, lowest_code_address(file->elf));
    return &symbolizer->frames;
}

bool symbolizer_require_dwarf(struct symbolizer *symbolizer, struct error *err)
{
    if (frame_index(symbolizer)->spans.count > 0)
        return true;
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(symbolizer->binary.elf, &checksum);
    if (link && !symbolizer->separate.elf)
        return FAIL(err, symbolizer->path,
                    "put that file beside it, or name the file's folder in HONE_DEBUG_PATH",
                    "its debug information is in %s, which is missing or from another build", link);
    return FAIL(err, symbolizer->path,
                "build it with -g, or name the folder of its debug file in HONE_DEBUG_PATH",
                "it has no debug information");
}

size_t symbolizer_frames(struct symbolizer *symbolizer, uint64_t address,
                         source_frame_vector *frames)
{
    return frame_index_frames(frame_index(symbolizer), address, frames);
}

bool symbolizer_line(struct symbolizer *symbolizer, uint64_t address, struct source_frame *place)
{
    return frame_index_line(frame_index(symbolizer), address, place);
}
