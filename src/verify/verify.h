/* The self-check: input bytes and output bytes in, a verdict out. It shares the parsers and the
 * decoder with the rewriter, and nothing else. docs/architecture.md states what it proves. */
#pragma once
#include "base/spill.h"
#include "elf/image.h"

#include <stddef.h>
#include <stdint.h>

enum verify_rule {
    VERIFY_COPIES,
    VERIFY_INSERTED_CODE,
    VERIFY_EDITS,
    VERIFY_TABLES_AND_FOLDING,
    VERIFY_UNWINDING,
    VERIFY_RULE_COUNT
};

struct violation {
    char text[400];   /* empty if the rule holds */
    uint64_t address; /* in the output */
    uint64_t origin;  /* of the original code that it concerns, or 0 */
};

struct verdict {
    /* For each rule, the violation at the lowest address. */
    struct violation violations[VERIFY_RULE_COUNT];
    bool is_counting;
    uint64_t fragments, code_bytes, counters, patches, vtable_entries, jump_tables;
    char allocator_path[1024]; /* the folders that were added to the run path; may be empty */
};

struct elf_bytes {
    const char *path;
    const void *data; /* aligned to 8 bytes */
    size_t size;
    const struct symbol_table *symbols; /* of an original, to use in place of its own; or NULL */
};

/* False if the files cannot be compared at all. */
bool verify_files(struct elf_bytes original, struct elf_bytes output, struct verdict *verdict,
                  struct error *err);

/* The first rule that is violated, or VERIFY_RULE_COUNT. */
enum verify_rule first_violated_rule(const struct verdict *verdict);

/* For the rewriter: any violation is an error, and a fault in hone. `spill` holds the output. */
bool self_check(struct elf_bytes original, struct elf_bytes output, struct spill *spill,
                struct error *err);
