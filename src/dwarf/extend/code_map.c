#include "dwarf/extend/code_map.h"

#include "base/sort.h"

void code_map_finish(struct code_map *map)
{
    VECTOR_SORT_BY_KEY(&map->runs);
    VECTOR_SORT_BY_KEY(&map->patches);
    VECTOR_RESET(&map->reach, map->runs.count);
    uint64_t furthest = 0;
    for (size_t i = 0; i < map->runs.count; i++) {
        const struct code_run *run = &map->runs.items[i];
        furthest = MAXIMUM(furthest, run->original + run->original_size);
        map->reach.items[i] = furthest;
    }
}

void code_map_free(struct code_map *map)
{
    VECTOR_FREE(&map->runs);
    VECTOR_FREE(&map->patches);
    VECTOR_FREE(&map->reach);
}

size_t code_map_seek(const struct code_map *map, uint64_t address)
{
    return COUNT_BELOW(map->reach.items, map->reach.count, add_saturating(address, 1));
}

const struct code_run *code_map_next(const struct code_map *map, struct address_range range,
                                     size_t *next)
{
    while (range.start < range.end && *next < map->runs.count &&
           map->runs.items[*next].original < range.end) {
        const struct code_run *run = &map->runs.items[(*next)++];
        if (run->original + run->original_size > range.start)
            return run;
    }
    return NULL;
}

bool code_map_overlaps(const struct code_map *map, struct address_range range)
{
    size_t next = code_map_seek(map, range.start);
    return code_map_next(map, range, &next) != NULL;
}

void code_map_stops(const struct code_map *map, uint64_t address, struct address_range window,
                    u64_vector *stops)
{
    stops->count = 0;
    size_t next = code_map_seek(map, address);
    struct address_range byte = {address, address + 1};
    for (const struct code_run *run; (run = code_map_next(map, byte, &next));)
        if (run->is_stop && (run->kind == RUN_COPIED || address == run->original) &&
            range_holds(window, place_in_copy(run, address)))
            VECTOR_PUSH(stops, place_in_copy(run, address));
    if (stops->count > 1)
        sort_unique(stops);
}

/* `range` overlaps the run's original. The result may be empty. */
static struct address_range copy_in_run(const struct code_run *run, struct address_range range,
                                        enum range_meaning meaning)
{
    uint64_t original_end = run->original + run->original_size, end = run->copy + run->copy_size;
    if (run->kind == RUN_COPIED)
        return (struct address_range){place_in_copy(run, MAXIMUM(range.start, run->original)),
                                      place_in_copy(run, range.end)};
    if (range.start <= run->original &&
        (meaning == RANGE_OF_SCOPE || run->kind == RUN_BEFORE || range.end > original_end))
        return (struct address_range){run->copy, end};
    bool holds_in_call =
        run->kind == RUN_CALL && meaning == RANGE_OF_LOCATION && range.end >= original_end;
    return (struct address_range){end - holds_in_call, end};
}

void code_map_translate(const struct code_map *map, struct address_range range,
                        enum range_meaning meaning, struct address_range window,
                        address_range_vector *copies)
{
    size_t next = code_map_seek(map, range.start);
    for (const struct code_run *run; (run = code_map_next(map, range, &next));) {
        struct address_range copy = copy_in_run(run, range, meaning);
        copy = (struct address_range){MAXIMUM(copy.start, window.start),
                                      MINIMUM(copy.end, window.end)};
        if (copy.start < copy.end)
            VECTOR_PUSH(copies, copy);
    }
}

void join_ranges(address_range_vector *ranges, uint64_t seam)
{
    VECTOR_SORT_BY_KEY(ranges);
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct address_range range = ranges->items[i];
        if (kept > 0 && range.start <= ranges->items[kept - 1].end && range.start != seam)
            ranges->items[kept - 1].end = MAXIMUM(ranges->items[kept - 1].end, range.end);
        else
            ranges->items[kept++] = range;
    }
    ranges->count = kept;
}

static const struct address_range *last_patch_in(const struct code_map *map,
                                                 struct address_range range)
{
    size_t before = COUNT_BELOW(map->patches.items, map->patches.count, range.end);
    const struct address_range *patch = before ? &map->patches.items[before - 1] : NULL;
    return patch && patch->end > range.start ? patch : NULL;
}

bool code_map_patches_overlap(const struct code_map *map, struct address_range range)
{
    return last_patch_in(map, range) != NULL;
}

const struct address_range *code_map_patch_at(const struct code_map *map, uint64_t address)
{
    return last_patch_in(map, (struct address_range){address, address + 1});
}

uint64_t code_map_clear_of_patch(const struct code_map *map, uint64_t address)
{
    const struct address_range *patch = code_map_patch_at(map, address);
    return patch && patch->start != address ? patch->end : address;
}

void code_changes_finish(struct code_changes *changes)
{
    code_map_finish(&changes->map);
    for (size_t i = 0; i < changes->inlined_calls.count; i++)
        code_map_finish(&changes->inlined_calls.items[i].map);
    VECTOR_SORT_BY_KEY(&changes->inlined_calls);
    VECTOR_SORT_BY_KEY(&changes->functions);
    VECTOR_SORT_BY_KEY(&changes->folded);
    VECTOR_SORT_BY_KEY(&changes->destinations);
}

void code_changes_free(struct code_changes *changes)
{
    code_map_free(&changes->map);
    for (size_t i = 0; i < changes->inlined_calls.count; i++)
        code_map_free(&changes->inlined_calls.items[i].map);
    VECTOR_FREE(&changes->inlined_calls);
    VECTOR_FREE(&changes->functions);
    VECTOR_FREE(&changes->folded);
    VECTOR_FREE(&changes->destinations);
}
