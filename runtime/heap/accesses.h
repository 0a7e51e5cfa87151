/* Access counts, for code built with clang -fmemory-profile. That code increments a counter for the
 * 64 bytes around each address that it touches. The counters of the heap are mapped from the file;
 * all others are scratch. */
#pragma once
#include "format.h"
#include "modules/attributes.h"

/* 0 until an instrumented object has been initialized. */
extern EXPORTED uintptr_t __memprof_shadow_memory_dynamic_address;
extern bool accesses_are_counted;

EXPORTED void __memprof_init(void);
EXPORTED void __memprof_version_mismatch_check_v1(void);
EXPORTED void __memprof_record_access(const volatile void *address);
/* One access for every 8 bytes. */
EXPORTED void __memprof_record_access_range(const volatile void *address, size_t size);

/* Clears a block's counters, which start and end on granules. False if they cannot be counted. */
bool accesses_start(uintptr_t address, size_t size);
uint64_t accesses_sum(uintptr_t address, size_t size);

/* A forked child must not count in its parent's file. */
void accesses_leave_parent(void);
