/* The module's profile over the life of a process: which file it goes to, and when counts move.
 * Each function takes the runtime's lock, starts the runtime if need be, and keeps errno. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Uses the environment's or the compiler's pattern, unless profile_set_pattern has been called. */
void profile_read_pattern(void);
void profile_set_pattern(const char *pattern); /* NULL for the default */
void profile_set_stream(FILE *stream);
void profile_set_folder_mode(unsigned mode);
unsigned profile_folder_mode(void);

/* The file's name; "" if there is none. */
const char *profile_path(void);

/* For programs that turned the automatic start off. */
void profile_open(void);

/* Makes the counts so far last. After profile_dump or profile_discard, none do until a reset. */
bool profile_commit(void);
bool profile_dump(void);
void profile_discard(void);
void profile_reset(void);

/* Enough for profile_write_buffer now or later; 0 if there is no profile. */
size_t profile_buffer_size(void);
bool profile_write_buffer(uint8_t *buffer);

/* False if the buffer is not this module's profile. It is added only with `merge`. */
bool profile_take_buffer(const uint8_t *buffer, size_t size, bool merge);

/* The body of profile_take_buffer. */
bool take_buffer(const uint8_t *buffer, size_t size, bool merge);

bool profile_is_mapped(void);
uint64_t profile_version_word(void);
