/* Value profiles. Each site has a list of nodes in the log, which stays at one address. Its start
 * is a window on the process's slot, if it has one, and the rest is private memory. The functions
 * match those of counts.h. */
#pragma once
#include "slots.h"

/* `grow` is called, on any thread and in signal handlers, when the slot's log is full. It returns
 * false if it could not try now. values_start returns false if memory ran out. */
bool values_start(bool (*grow)(void));

/* The capacity that the log needs now. */
size_t values_used(void);

int values_move(const struct slot *from, const struct slot *to, int fd);

/* Only while no other thread counts, or into private memory. */
int values_restart(const struct slot *to, int fd);

/* Publishes the log; see image_publish. */
enum publishing values_commit(uint8_t *image, bool remember, bool may_drop);

void values_reset(void);

/* image_write_packed, with the values since the last reset. */
size_t values_write_packed(uint8_t *image, const struct plan *plan, bool *dropped);

/* Adds a value as a file has it. */
void values_add(uint8_t *record, uint32_t site, struct value_pair pair);

bool values_hold(uintptr_t address);
void values_unmap(void);

/* What instrumented code calls. */
void __llvm_profile_instrument_target(uint64_t value, void *record, uint32_t site);
void __llvm_profile_instrument_target_value(uint64_t value, void *record, uint32_t site,
                                            uint64_t count);
void __llvm_profile_instrument_memop(uint64_t size, void *record, uint32_t site);
