/* An image with segments added. Every loaded byte of the input keeps its address. */
#pragma once
#include "base/arena.h"
#include "base/spill.h"
#include "elf/header_table.h"
#include "elf/separate_output.h"

struct new_symbol {
    uint64_t address, size;
    const char *name, *suffix;
    uint64_t original; /* the address of the function, or of its part, that this is a copy of */
    bool is_entry;     /* it gets every name that the function has */
};

struct extension {
    const struct image *input;
    /* The file so far. Adding to it may move it. */
    uint8_t *data;
    size_t size, capacity;
    struct spill *spill; /* holds `data`; may be NULL */
    struct header_table header_table;
    uint64_t next_address;
    uint32_t page_size;
    VECTOR(Elf64_Phdr) segments;
    output_section_vector sections; /* the input's, under their indices, then the new */
    VECTOR(struct new_symbol) symbols;
    struct arena names;            /* for symbols whose names are not in the input */
    size_t last_new_load;          /* in `segments`; 0 before the first */
    uint32_t old_text, empty_text; /* in `sections`; 0 unless there are two of that name */
    struct separate_output debug;
};

/* Makes room for `segment_count` more loaded segments. Free it even if this fails. */
bool extension_begin(struct extension *ext, const struct image *input, uint32_t page_size,
                     uint32_t segment_count, struct spill *spill, struct error *err);

/* Where a section with these flags and alignment would go next. */
uint64_t extension_next_address(const struct extension *ext, uint64_t flags, uint64_t alignment);

/* Adds a loaded section, zeroed, and returns its address. A change of flags starts a segment. Of a
 * writable segment, only the first section is in the file. An input section of that name is
 * renamed. */
uint64_t extension_add(struct extension *ext, const char *name, uint64_t flags, uint64_t alignment,
                       uint64_t size);

static inline struct output_section *extension_put(struct extension *ext, const char *name,
                                                   struct buffer *content)
{
    return put_section(&ext->sections, name, content);
}

/* The bytes at an address, old or new, that the file holds. */
uint8_t *extension_bytes(const struct extension *ext, uint64_t address);

/* Changes the entry with that tag, or finds room for one. False if there is none. */
bool extension_set_dynamic(struct extension *ext, int64_t tag, uint64_t value);

/* The same by the offset in the input file. */
static inline uint8_t *extension_input_bytes(const struct extension *ext, uint64_t input_offset)
{
    return ext->data + shifted_offset(&ext->header_table, input_offset);
}

/* The same by a pointer to loaded bytes of the input. */
static inline void *extension_view(const struct extension *ext, const void *in_input)
{
    return extension_input_bytes(ext, (uint64_t)((const uint8_t *)in_input - ext->input->data));
}

/* Leaves the whole file in `data`, with a build id of its own, and any debug file in `debug`. */
void extension_finish(struct extension *ext);
void extension_free(struct extension *ext);

/* In symbols_write.c. */
void rewrite_symbols(struct extension *ext, const uint32_t *new_index);
void add_symbol_sections(struct extension *ext);
