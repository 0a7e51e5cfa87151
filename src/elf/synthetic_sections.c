#include "elf/synthetic_sections.h"

#include "base/memory.h"

enum { DT_RELR_SIZE = 35, DT_RELR_ADDRESS = 36, SHT_PACKED_RELATIVE = 19 };

/* In .eh_frame_hdr: a signed 32-bit distance from the field. */
enum { ENCODING_PCREL_SDATA4 = 0x1b };

static const char NAMES[] = "\0.text\0.rodata\0.data\0.bss\0.tdata\0.tbss\0.interp\0.note\0.dynamic"
                            "\0.dynsym\0.dynstr\0.rela.dyn\0.rela.plt\0.relr.dyn\0.init_array"
                            "\0.fini_array\0.preinit_array\0.eh_frame_hdr\0.eh_frame";

static uint32_t name_offset(const char *name)
{
    uint32_t offset = 1;
    while (strcmp(NAMES + offset, name) != 0)
        offset += (uint32_t)strlen(NAMES + offset) + 1;
    return offset;
}

static Elf64_Shdr make_section(const Elf64_Phdr *segment, const char *name, uint32_t type,
                               uint64_t address, uint64_t size)
{
    return (Elf64_Shdr){name_offset(name),
                        type,
                        SHF_ALLOC | (segment->p_flags & PF_W ? SHF_WRITE : 0),
                        address,
                        segment->p_offset + (address - segment->p_vaddr),
                        size,
                        .sh_addralign = 1};
}

/* Keeps the sections sorted. NULL if the table is full. */
static Elf64_Shdr *insert(struct image *image, Elf64_Shdr section)
{
    if (image->section_count == SYNTHETIC_SECTION_LIMIT)
        return NULL;
    Elf64_Shdr *place = image->synthetic_sections + image->section_count++;
    for (; place > image->synthetic_sections + 1 && place[-1].sh_addr > section.sh_addr; place--)
        *place = place[-1];
    *place = section;
    return place;
}

/* NULL for a range that is empty, is not in the file or overlaps an earlier section. */
static Elf64_Shdr *add(struct image *image, const char *name, uint32_t type, uint64_t address,
                       uint64_t size)
{
    const Elf64_Phdr *segment = image_segment_at(image, address);
    if (!segment || size == 0 || image_bytes_at(image, address).size < size)
        return NULL;
    for (const Elf64_Shdr *other = image->sections + 1;
         other < image->sections + image->section_count; other++)
        if (address < other->sh_addr + other->sh_size && other->sh_addr < address + size)
            return NULL;
    return insert(image, make_section(segment, name, type, address, size));
}

static uint64_t dynamic_value(const struct image *image, int64_t tag)
{
    const Elf64_Dyn *entry = image_dynamic(image, tag);
    return entry ? entry->d_un.d_val : 0;
}

/* The GNU hash table covers the last symbols: the chain of its highest bucket ends at the last. */
static uint64_t count_hashed_symbols(const struct image *image)
{
    if (!image_dynamic(image, DT_GNU_HASH)) {
        struct cursor in = image_bytes_at(image, dynamic_value(image, DT_HASH) + 4);
        return image_dynamic(image, DT_HASH) ? cursor_u32(&in) : 0;
    }
    struct cursor in = image_bytes_at(image, dynamic_value(image, DT_GNU_HASH));
    uint32_t buckets = cursor_u32(&in), first = cursor_u32(&in), filter_words = cursor_u32(&in);
    cursor_bytes(&in, 4 + 8ULL * filter_words);
    uint64_t last = 0;
    for (uint32_t i = 0; i < buckets && !in.failed; i++) {
        uint32_t start = cursor_u32(&in);
        last = MAXIMUM(last, start);
    }
    if (last == 0 || last < first)
        return first;
    cursor_bytes(&in, 4 * (last - first));
    while (!(cursor_u32(&in) & 1) && !in.failed)
        last++;
    return last + 1;
}

/* A file that exports nothing may have a hash table that leaves its imports out. */
static uint64_t count_symbols(const struct image *image)
{
    uint64_t count = count_hashed_symbols(image);
    for (uint32_t i = 1; i < image->section_count; i++) {
        struct cursor in = image_section_bytes(image, &image->sections[i]);
        for (Elf64_Rela entry; image->sections[i].sh_type == SHT_RELA && cursor_left(&in) > 0;) {
            cursor_copy(&in, &entry, sizeof entry);
            count = MAXIMUM(count, ELF64_R_SYM(entry.r_info) + 1);
        }
    }
    return count;
}

static void add_dynamic_tables(struct image *image)
{
    static const struct {
        const char *name;
        uint32_t type;
        int64_t address_tag, size_tag;
    } TABLES[] = {
        {".dynstr", SHT_STRTAB, DT_STRTAB, DT_STRSZ},
        {".rela.dyn", SHT_RELA, DT_RELA, DT_RELASZ},
        {".rela.dyn", SHT_REL, DT_REL, DT_RELSZ},
        {".rela.plt", SHT_RELA, DT_JMPREL, DT_PLTRELSZ},
        {".relr.dyn", SHT_PACKED_RELATIVE, DT_RELR_ADDRESS, DT_RELR_SIZE},
        {".init_array", SHT_INIT_ARRAY, DT_INIT_ARRAY, DT_INIT_ARRAYSZ},
        {".fini_array", SHT_FINI_ARRAY, DT_FINI_ARRAY, DT_FINI_ARRAYSZ},
        {".preinit_array", SHT_PREINIT_ARRAY, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ},
    };
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        add(image, TABLES[i].name, TABLES[i].type, dynamic_value(image, TABLES[i].address_tag),
            dynamic_value(image, TABLES[i].size_tag));
    if (image_dynamic(image, DT_SYMTAB))
        add(image, ".dynsym", SHT_DYNSYM, dynamic_value(image, DT_SYMTAB),
            count_symbols(image) * sizeof(Elf64_Sym));
}

/* The records end with a zero length, or else with the last one that the index lists. */
static void add_unwind_records(struct image *image, const Elf64_Phdr *index)
{
    struct cursor in = image_bytes_at(image, index->p_vaddr);
    uint32_t encodings = cursor_u32(&in);
    uint64_t start = index->p_vaddr + 4 + (uint64_t)(int32_t)cursor_u32(&in), last = start;
    if ((encodings >> 8 & 0xff) != ENCODING_PCREL_SDATA4)
        return;
    for (uint32_t left = cursor_u32(&in); left > 0 && !in.failed; left--) {
        uint64_t record = index->p_vaddr + (uint64_t)((int64_t)cursor_u64(&in) >> 32);
        last = MAXIMUM(last, record);
    }
    struct cursor record = image_bytes_at(image, last);
    cursor_bytes(&record, cursor_u32(&record));
    add(image, ".eh_frame", SHT_PROGBITS, start, last - start + record.pos);
}

static void add_segment_section(struct image *image, const Elf64_Phdr *segment)
{
    uint64_t address = segment->p_vaddr, size = segment->p_filesz;
    if (segment->p_type == PT_INTERP) {
        add(image, ".interp", SHT_PROGBITS, address, size);
    } else if (segment->p_type == PT_DYNAMIC) {
        add(image, ".dynamic", SHT_DYNAMIC, address, size);
    } else if (segment->p_type == PT_GNU_EH_FRAME) {
        add(image, ".eh_frame_hdr", SHT_PROGBITS, address, size);
        add_unwind_records(image, segment);
    } else if (segment->p_type == PT_NOTE || segment->p_type == PT_TLS) {
        bool is_note = segment->p_type == PT_NOTE;
        Elf64_Shdr *section = add(image, is_note ? ".note" : ".tdata",
                                  is_note ? SHT_NOTE : SHT_PROGBITS, address, size);
        if (section) {
            section->sh_addralign = segment->p_align;
            section->sh_flags |= is_note ? 0 : SHF_TLS;
        }
    }
}

static void add_plain_section(struct image *image, const Elf64_Phdr *segment, uint64_t start,
                              uint64_t end)
{
    const char *name = segment->p_flags & PF_X   ? ".text"
                       : segment->p_flags & PF_W ? ".data"
                                                 : ".rodata";
    Elf64_Shdr *section = start < end ? add(image, name, SHT_PROGBITS, start, end - start) : NULL;
    if (section && (segment->p_flags & PF_X))
        section->sh_flags |= SHF_EXECINSTR;
}

/* Covers the rest of a loaded segment. */
static void fill_segment(struct image *image, const Elf64_Phdr *segment)
{
    uint64_t start = segment->p_vaddr, end = start + segment->p_filesz;
    uint64_t headers_end = image->header->e_phoff + image->segment_count * sizeof(Elf64_Phdr);
    if (segment->p_offset == 0 && image->header->e_phoff == sizeof(Elf64_Ehdr))
        start += headers_end;
    for (uint32_t i = 1; i < image->section_count; i++) {
        Elf64_Shdr known = image->sections[i];
        if (known.sh_addr < start || known.sh_addr >= end)
            continue;
        add_plain_section(image, segment, start, known.sh_addr);
        start = known.sh_addr + known.sh_size;
    }
    add_plain_section(image, segment, start, end);
    if (segment->p_memsz > segment->p_filesz)
        insert(image, make_section(segment, ".bss", SHT_NOBITS, end,
                                   segment->p_memsz - segment->p_filesz));
}

static void add_thread_bss(struct image *image)
{
    const Elf64_Phdr *tls = image_segment(image, PT_TLS);
    if (!tls || tls->p_memsz <= tls->p_filesz)
        return;
    Elf64_Shdr section = make_section(tls, ".tbss", SHT_NOBITS, tls->p_vaddr + tls->p_filesz,
                                      tls->p_memsz - tls->p_filesz);
    section.sh_flags |= SHF_TLS | SHF_WRITE;
    section.sh_addralign = tls->p_filesz ? 1 : tls->p_align;
    insert(image, section);
}

static uint32_t index_of_type(const struct image *image, uint32_t type)
{
    for (uint32_t i = 1; i < image->section_count; i++)
        if (image->sections[i].sh_type == type)
            return i;
    return 0;
}

static void link_tables(struct image *image)
{
    for (uint32_t i = 1; i < image->section_count; i++) {
        Elf64_Shdr *section = &image->synthetic_sections[i];
        if (section->sh_type == SHT_DYNSYM || section->sh_type == SHT_DYNAMIC) {
            section->sh_link = index_of_type(image, SHT_STRTAB);
            section->sh_info = section->sh_type == SHT_DYNSYM;
            section->sh_entsize = section->sh_info ? sizeof(Elf64_Sym) : sizeof(Elf64_Dyn);
        } else if (section->sh_type == SHT_RELA) {
            section->sh_link = index_of_type(image, SHT_DYNSYM);
            section->sh_entsize = sizeof(Elf64_Rela);
        } else if (section->sh_type == SHT_PACKED_RELATIVE) {
            section->sh_entsize = sizeof(uint64_t);
        }
    }
}

bool synthesize_sections(struct image *image)
{
    image->sections = image->synthetic_sections;
    image->section_count = 1;
    image->section_names = cursor_make(NAMES, sizeof NAMES);
    add_dynamic_tables(image);
    for (uint32_t i = 0; i < image->segment_count; i++)
        add_segment_section(image, &image->segments[i]);
    for (uint32_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_LOAD)
            fill_segment(image, &image->segments[i]);
    add_thread_bss(image);
    link_tables(image);
    return image->section_count < SYNTHETIC_SECTION_LIMIT;
}
