#include "jit/address_map.h"

#include "base/random.h"

#include <stdlib.h>

struct address_entry {
    uint64_t address, value;
};

static struct address_entry *entry_for(const struct address_map *map, uint64_t address)
{
    for (uint64_t slot = mix_bits(address);; slot++) {
        struct address_entry *entry = &map->entries[slot & (map->capacity - 1)];
        if (entry->address == address || entry->address == 0)
            return entry;
    }
}

bool address_map_reserve(struct address_map *map, size_t extra)
{
    if (map->used + extra <= map->capacity / 4 * 3)
        return true;
    size_t live = 0;
    for (size_t i = 0; i < map->capacity; i++)
        live += map->entries[i].value != 0;
    struct address_map grown = {.capacity = 64};
    while (grown.capacity < 2 * (live + extra))
        grown.capacity *= 2;
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            address_map_set(&grown, map->entries[i].address, map->entries[i].value);
    free(map->entries);
    *map = grown;
    return true;
}

void address_map_set(struct address_map *map, uint64_t address, uint64_t value)
{
    struct address_entry *entry = entry_for(map, address);
    map->used += entry->address == 0;
    *entry = (struct address_entry){address, value};
}

uint64_t address_map_get(const struct address_map *map, uint64_t address)
{
    return map->capacity ? entry_for(map, address)->value : 0;
}

void address_map_free(struct address_map *map)
{
    free(map->entries);
    *map = (struct address_map){0};
}
