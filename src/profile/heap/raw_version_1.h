/* Processes in the layout of version 1 of the raw heap profile. It had no threads, spans or table
 * of accesses, and other records for the process and its contexts. */
#pragma once
#include "profile/heap/raw.h"

enum { PROCESS_SIZE_IN_VERSION_1 = 112, CONTEXT_SIZE_IN_VERSION_1 = 192 };

struct recorded_process raw_heap_upgrade_record(const uint8_t *data);

/* Converts the contexts, and adds the tables that the version lacked. */
void raw_heap_upgrade_tables(struct raw_heap_process *process);
