/* Names and numbers as people read them. */
#pragma once
#include "base/buffer.h"

/* Returned by value, so that `grouped(n).text` can be an argument of printf. */
struct short_text {
    char text[32];
};

struct short_text grouped(uint64_t number);  /* 1,234,567 */
struct short_text byte_size(uint64_t bytes); /* 1.2 MiB */

/* Returns 0 if `whole` is 0. */
double percent(uint64_t part, uint64_t whole);

/* Returns "" for a count of 1, and otherwise "s". */
const char *plural(uint64_t count);

/* Demangles a C++ or Rust name, and copies any other. The caller frees the result. */
char *demangle(const char *name);

/* Adds text from input, with control characters and stray bytes as \xNN. */
void buffer_printable(struct buffer *out, const char *text);

/* Adds a symbol's name, demangled and printable. */
void buffer_symbol(struct buffer *out, const char *name);

/* The same, or sub_ADDRESS if the name is empty. */
void buffer_function(struct buffer *out, const char *name, uint64_t address);

/* The length of the UTF-8 character at `text`; 0 if it is malformed. */
size_t utf8_length(const char *text);
