/* Turns a binary's addresses into symbols, source lines and inline frames. Symbols and DWARF are
 * read when they are first asked for, from the binary or from its separate debug file. Addresses
 * are the file's own, without a load bias. Strings last until the symbolizer is closed, and one
 * thread uses it at a time. */
#pragma once
#include "base/error.h"
#include "base/vector.h"

enum { BUILD_ID_LIMIT = 32 };

struct build_id {
    uint8_t bytes[BUILD_ID_LIMIT]; /* padded with zeros; a longer id is cut */
    uint8_t size;                  /* 0 if there is none */
};

struct build_id_text {
    char text[2 * BUILD_ID_LIMIT + 1];
};

struct build_id build_id_make(const void *bytes, size_t size);
struct build_id_text build_id_text(const struct build_id *id);
/* Trailing zeros do not count, as some profiles pad an id and do not keep its length. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

struct load_segment {
    uint64_t address, memory_size;
    uint64_t offset, file_size;
    bool executable;
};

struct binary_facts {
    struct build_id build_id;
    const struct load_segment *segments;
    size_t segment_count;
    uint16_t machine;
    bool position_independent;
};

struct code_symbol {
    uint64_t address, size;
    const char *name;
};

struct source_frame {
    const char *function;      /* the linkage name, else the plain one; "" if it has neither */
    const char *file;          /* "" if unknown */
    uint32_t line, column;     /* of the address or, in an outer frame, of the call; 0 if unknown */
    uint32_t declaration_line; /* where the function starts; 0 if unknown */
};
typedef VECTOR(struct source_frame) source_frame_vector;

struct symbolizer;

/* NULL on failure. `path` may also name a separate debug file. */
struct symbolizer *symbolizer_open(const char *path, struct error *err);
void symbolizer_close(struct symbolizer *symbolizer); /* accepts NULL */

const struct binary_facts *symbolizer_facts(const struct symbolizer *symbolizer);

/* The address at which a byte of the file is loaded; false if it is not. */
bool symbolizer_address_of_offset(const struct symbolizer *symbolizer, uint64_t offset,
                                  uint64_t *address);

/* The function symbol that covers the address, or NULL. An entry of the PLT is "NAME@plt". */
const struct code_symbol *symbolizer_symbol(struct symbolizer *symbolizer, uint64_t address);

/* False, with the flags or the file that would mend it, if there is no DWARF. */
bool symbolizer_require_dwarf(struct symbolizer *symbolizer, struct error *err);

/* Appends the address's frames, innermost first, and returns how many. All but the last are
 * inlined. There are none if no function in the DWARF covers the address. */
size_t symbolizer_frames(struct symbolizer *symbolizer, uint64_t address,
                         source_frame_vector *frames);

/* The line table's entry alone, which is cheaper and needs no function: sets `file`, `line` and
 * `column`. False if there is none. */
bool symbolizer_line(struct symbolizer *symbolizer, uint64_t address, struct source_frame *place);
