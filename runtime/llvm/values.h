/* Value profiles. Each site has a list of nodes in the log, which stays at one address: a window on
 * the process's slot, or private memory. The functions match those of counts.h. */
#pragma once
#include "module.h"

/* False if memory ran out. */
bool values_start(void);

int values_move(uint8_t *from, uint8_t *to, int fd, uint64_t offset);

/* Only while no other thread counts, or into private memory. */
int values_restart(uint8_t *to, int fd, uint64_t offset);

/* Publishes the log. False if values had to be dropped. */
bool values_commit(uint8_t *image, bool remember);

void values_reset(void);

/* image_write_packed, with the values since the last reset. */
size_t values_write_packed(uint8_t *image);

/* Adds a value as a file has it. */
void values_add(uint8_t *record, uint32_t site, struct value_pair pair);

void values_release(void);

/* What instrumented code calls. */
void __llvm_profile_instrument_target(uint64_t value, void *record, uint32_t site);
void __llvm_profile_instrument_target_value(uint64_t value, void *record, uint32_t site,
                                            uint64_t count);
void __llvm_profile_instrument_memop(uint64_t size, void *record, uint32_t site);
