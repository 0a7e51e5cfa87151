/* The profile's file: its name, its header, and new extents. No descriptor stays open unless the
 * process would otherwise lose access to the file. Error numbers are negated. */
#pragma once
#include "format.h"

/* Once, from the environment. */
void file_choose_name(void);

/* Opens or creates the file, and maps its header. After a failure the process keeps its parent's
 * header, if it has one, and is counted there as unrecorded. */
bool file_join(void);

/* Counts in the header a process that has no tables, and then each of its allocations. */
void file_add_unrecorded_process(int error);
void file_add_unrecorded_allocation(size_t size);

/* Adds 1 or -1 to the programs that have yet to load this library, under `hone heap` only. */
void file_count_awaited_program(int change);

/* Prints the process's one warning. */
void file_warn(const char *problem, int error, const char *outcome);

struct extent_request {
    enum extent_kind kind;
    uint64_t first, data_size;
    uint8_t *data; /* the result. A single extent is mapped over this address if it is not NULL */
};

/* Appends and maps all the extents or none. Needs the process's lock. */
int file_add_extents(struct extent_request *requests, size_t count);

/* Unmaps the data of an extent that was added by itself. */
void file_unmap_extent(uint8_t *data, uint64_t data_size);

/* Keeps a descriptor of the file open, ahead of a change that may make its path unusable. The
 * descriptor survives exec, and the next program finds it. */
void file_hold(void);

/* Closes that descriptor if the path still leads to the file. */
void file_release_if_reachable(void);

/* Gives a held file its name back, beside the one that the program has moved it to. */
void file_restore_name(void);
