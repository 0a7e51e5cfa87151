/* The two tables through which the loader finds dynamic symbols. */
#pragma once
#include "elf/image.h"

/* Each part is failed if the file does not hold all of it. */
struct gnu_hash {
    struct cursor head;   /* the counts, the Bloom filter and the buckets */
    struct cursor chains; /* a word for each symbol from `first` on */
    uint32_t first;
};

/* The low bit of a word in `chains` ends a chain, and the rest is the hash of the name. */
enum { CHAIN_END = 1 };

/* For a table at that address whose last chain ends with the last of `symbol_count` symbols. False
 * for any other. */
bool gnu_hash_read(struct gnu_hash *table, const struct image *image, uint64_t address,
                   size_t symbol_count);
uint32_t gnu_hash_of(const char *name);

/* The whole of a System V table for that many symbols, which is its second word. Failed if the
 * address has no such table. */
struct cursor sysv_hash_read(const struct image *image, uint64_t address, size_t symbol_count);
