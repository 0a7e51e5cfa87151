/* A forked child's start from its parent's counts; see inherited_format.h. These do nothing unless
 * module.inherits_counts is set. */
#pragma once
#include "store/store.h"

/* Around a fork. `image` is the child's slot, or NULL if its counters are not in one of its own. */
void inheritance_before_fork(void);
void inheritance_in_parent(void);
void inheritance_in_child(uint8_t *image);

/* The slot's process has written, reset or moved its counts, so nothing is to be withdrawn. */
void inheritance_keep(uint8_t *image);

/* For a slot whose last process is gone. */
void inheritance_withdraw(uint8_t *image);

/* Does that for the descendants that did not finish, so that llvm-profdata sees the result. */
void inheritance_settle_descendants(struct store *store);
