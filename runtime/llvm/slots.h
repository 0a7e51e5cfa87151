/* Finds or adds a slot for this module in a profile file, while other processes do the same. At
 * every step the file is one that llvm-profdata reads. */
#pragma once
#include "image.h"
#include "store/store.h"

struct slot {
    uint8_t *image; /* mapped; NULL for no slot */
    uint64_t offset;
    struct plan plan;
};

/* The factor from one value capacity to the next. */
enum { VALUE_GROWTH = 4 };

struct claim {
    bool may_replace; /* start the file anew if it is an earlier run's */
    bool may_set_aside;
    bool check_content;  /* all of the slot, and not only its mark */
    size_t least_values; /* the capacity that the process needs now */
};

/* Locks and maps a slot of the store's file, and counts the process in. Returns a descriptor that
 * the caller closes, or a negated error number: ERROR_EXISTS for content that has to stay.
 * On success slot_plan is the new slot's, whose log is empty. */
int slot_claim(struct store *store, struct claim claim, struct slot *slot);

/* Deletes the store's file if no process has counted in it. */
void slots_remove_if_unused(struct store *store);

/* Maps and locks, one at a time, the module's slots in the store's file whose last process is gone
 * without having finished. */
void slots_visit_abandoned(struct store *store, void (*visit)(uint8_t *image));
