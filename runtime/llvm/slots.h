/* Finds or adds a slot for this module in a profile file, while other processes do the same. At
 * every step the file is one that llvm-profdata reads. */
#pragma once
#include "image.h"
#include "store/store.h"

struct slot {
    uint8_t *image; /* mapped; NULL for no slot */
    uint64_t offset;
};

struct claim {
    bool may_replace; /* start the file anew if it is an earlier run's */
    bool may_set_aside;
    bool check_content; /* all of the slot, and not only its mark */
};

/* Locks and maps a slot of the store's file, and counts the process in. Returns a descriptor that
 * the caller closes, or a negated error number: ERROR_EXISTS for content that has to stay. */
int slot_claim(struct store *store, struct claim claim, struct slot *slot);

/* Deletes the store's file if no process has counted in it. */
void slots_remove_if_unused(struct store *store);
