/* A hash table from addresses to numbers. Neither may be 0. A zeroed map is empty. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_map {
    struct address_entry *entries;
    size_t used, capacity;
};

/* Makes sure that `extra` calls of address_map_set will find room. */
bool address_map_reserve(struct address_map *map, size_t extra);

/* The value 0 removes the address. */
void address_map_set(struct address_map *map, uint64_t address, uint64_t value);

/* 0 if it is missing. */
uint64_t address_map_get(const struct address_map *map, uint64_t address);

void address_map_free(struct address_map *map);
