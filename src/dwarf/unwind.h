/* Call frame information as a table of states (DWARF 5, section 6.4), and back into a program. */
#pragma once
#include "base/buffer.h"
#include "dwarf/frames.h"

enum rule_kind {
    RULE_UNSET,
    RULE_UNDEFINED,
    RULE_SAME,
    RULE_OFFSET,
    RULE_VALUE_OFFSET,
    RULE_REGISTER,
    RULE_EXPRESSION,
    RULE_VALUE_EXPRESSION,
};

/* The CFA is a RULE_REGISTER, with `column` as its register, or a RULE_EXPRESSION. */
struct rule {
    const uint8_t *expression; /* `value` bytes long */
    int32_t value;             /* an offset in bytes, or a register */
    uint16_t column;
    uint16_t kind;
};

static inline bool rules_equal(const struct rule *a, const struct rule *b)
{
    return a->kind == b->kind && a->column == b->column && a->value == b->value &&
           (a->expression == b->expression ||
            memcmp(a->expression, b->expression, (size_t)a->value) == 0);
}

/* The state from `address` up to the next row. */
struct unwind_row {
    uint64_t address;
    struct rule cfa;
    uint32_t first_rule; /* in the table's `rules`; sorted by column, and none is RULE_UNSET */
    uint32_t arguments_size;
    uint16_t rule_count;
    bool return_address_signed;
};

struct unwind_table {
    VECTOR(struct unwind_row) rows;
    VECTOR(struct rule) rules;
};

/* Adds the rows of `fde`, which lies above those added before. `initial` gets the CIE's state.
 * False if the program is malformed or uses what hone cannot reproduce. */
bool unwind_add_rows(struct unwind_table *table, const struct cie *cie, const struct fde *fde,
                     struct unwind_row *initial);
void unwind_table_clear(struct unwind_table *table);
void unwind_table_free(struct unwind_table *table);

/* The last row at or below `address`; there must be one. */
const struct unwind_row *unwind_row_at(const struct unwind_table *table, uint64_t address);

bool unwind_rows_equal(const struct unwind_table *a_table, const struct unwind_row *a,
                       const struct unwind_table *b_table, const struct unwind_row *b);

/* Whether an expression reads `column`. One that reads the program counter cannot be moved. */
bool unwind_reads_register(const struct unwind_table *table, uint16_t column);

/* Whether the code starts with a frame already built, as no function that is called does. */
bool fde_starts_inside_frame(const struct fde *fde);

/* Writes a program that goes through states of one table. */
struct unwind_writer {
    struct buffer *out;
    const struct unwind_table *table;
    const struct cie *cie;
    struct unwind_row current; /* starts as the CIE's state */
    uint32_t offset;
};

/* From `offset` on, the state is `row`. Offsets must not fall. */
void unwind_write_state(struct unwind_writer *writer, uint32_t offset,
                        const struct unwind_row *row);
