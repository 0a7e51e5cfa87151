/* An image with segments added. Nothing that code can refer to changes its address. The program
 * headers stay at the start of the file, where every strip expects them. */
#pragma once
#include "base/buffer.h"
#include "base/vector.h"
#include "elf/image.h"

struct output_section {
    Elf64_Shdr header; /* links are still the input's indices */
    const char *name;
    uint32_t input_index; /* 0 for a new one */
    bool is_dropped;
    bool is_superseded;    /* by a new section of its name */
    bool is_displaced;     /* from behind the program headers to a new segment */
    struct buffer content; /* replaces that of a section that is not loaded, if it has data */
};

struct new_symbol {
    uint64_t address, size;
    const char *name, *suffix;
};

struct extension {
    const struct image *input;
    /* The file so far. Adding to it may move it. */
    uint8_t *data;
    size_t size, capacity;
    uint64_t shift; /* from the input's file offsets to ours */
    uint64_t next_address;
    uint32_t page_size;
    uint32_t new_segment_limit;
    VECTOR(Elf64_Phdr) segments;
    VECTOR(struct output_section) sections; /* the input's, under their indices, then the new */
    VECTOR(struct new_symbol) symbols;
    size_t last_new_load; /* in `segments`; 0 before the first */
};

/* Makes room for `segment_count` more loaded segments. Free it even if this fails. */
bool extension_begin(struct extension *ext, const struct image *input, uint32_t page_size,
                     uint32_t segment_count, struct error *err);

/* Where a section with these flags and alignment would go next. */
uint64_t extension_next_address(const struct extension *ext, uint64_t flags, uint64_t alignment);

/* Adds a loaded section, zeroed, and returns its address. A change of flags starts a segment. Of a
 * writable segment, only the first section is in the file. An input section of that name is
 * renamed. */
uint64_t extension_add(struct extension *ext, const char *name, uint64_t flags, uint64_t alignment,
                       uint64_t size);

/* Adds or replaces a section that is not loaded, and takes `content` over. */
struct output_section *extension_put(struct extension *ext, const char *name,
                                     struct buffer *content);

/* The bytes at an address, old or new, that the file holds. */
uint8_t *extension_bytes(const struct extension *ext, uint64_t address);

/* Changes the entry with that tag, or finds room for one. False if there is none. */
bool extension_set_dynamic(struct extension *ext, int64_t tag, uint64_t value);

/* Ends the loaded sections, the last of which must be read-only, with those that gave way to the
 * program headers. */
void extension_end_segments(struct extension *ext);

/* After that: where a loaded byte of the input file is now. */
uint8_t *extension_input_bytes(const struct extension *ext, uint64_t input_offset);

/* Saves the room of the superseded sections, if they lie together. It takes a segment more, and
 * nothing loaded can be written afterwards but by address. */
void extension_remove_superseded(struct extension *ext);

/* Leaves the whole file in `data`, with a build id of its own. */
void extension_finish(struct extension *ext);
void extension_free(struct extension *ext);

/* For the files that implement this. */
uint8_t *extension_grow(struct extension *ext, uint64_t alignment, uint64_t size);
uint64_t extension_claim(struct extension *ext, Elf64_Shdr *header);
bool make_room_for_headers(struct extension *ext, struct error *err);
void mirror_headers(struct extension *ext);
void rewrite_symbols(struct extension *ext, const uint32_t *new_index);
void add_symbol_sections(struct extension *ext);
