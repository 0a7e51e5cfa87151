#include "dwarf/extend/sources.h"

#include "base/sort.h"

/* Only the originals of the map's runs mean anything. They are disjoint. */
static struct code_map map_wanted_code(const struct code_changes *changes)
{
    address_range_vector ranges = {0};
    for (size_t i = 0; i < changes->inlined_calls.count; i++) {
        const code_run_vector *runs = &changes->inlined_calls.items[i].map.runs;
        for (const struct code_run *run = runs->items; run < runs->items + runs->count; run++)
            VECTOR_PUSH(&ranges,
                        (struct address_range){run->original, run->original + run->original_size});
    }
    for (size_t i = 0; i < changes->folded.count; i++)
        VECTOR_PUSH(&ranges, changes->folded.items[i].range);
    join_ranges(&ranges, 0);
    struct code_map map = {0};
    for (size_t i = 0; i < ranges.count; i++)
        VECTOR_PUSH(&map.runs,
                    (struct code_run){ranges.items[i].start,
                                      .original_size =
                                          (uint32_t)(ranges.items[i].end - ranges.items[i].start)});
    VECTOR_FREE(&ranges);
    code_map_finish(&map);
    return map;
}

static void keep_rows(struct sources *sources, const struct code_map *wanted,
                      struct sequence sequence)
{
    struct address_range whole = sequence_range(sequence);
    size_t next = code_map_seek(wanted, whole.start);
    for (const struct code_run *run; (run = code_map_next(wanted, whole, &next));) {
        struct address_range range = {MAXIMUM(whole.start, run->original),
                                      MINIMUM(whole.end, run->original + run->original_size)};
        size_t first = COUNT_BELOW(sequence.rows, sequence.count, range.start);
        first -= MINIMUM(first, LOOK_BACK_LIMIT + 1U);
        size_t count = COUNT_BELOW(sequence.rows, sequence.count, range.end) - first;
        spans_add(&sources->slice_spans, range.start, range.end, sources->slices.count);
        VECTOR_PUSH(&sources->slices, (struct row_slice){range, (uint32_t)sources->units.count,
                                                         sources->rows.count, count});
        VECTOR_APPEND(&sources->rows, sequence.rows + first, count);
    }
}

/* Takes the unit over. */
static void add_unit(struct sources *sources, const struct code_map *wanted, struct unit *unit,
                     line_row_vector *rows)
{
    struct entry_walk walk = {0};
    for (walk_begin(&walk, unit); walk_next(&walk);)
        survey_entry(&sources->survey, &walk, wanted, (uint32_t)sources->units.count);
    walk_free(&walk);
    struct source_unit source = {.unit = *unit};
    if (line_table_read(&source.lines, unit, rows))
        for (struct sequence sequence = {0}; next_sequence(rows, &sequence);)
            if (describes_code(unit->x, sequence))
                keep_rows(sources, wanted, sequence);
    VECTOR_PUSH(&sources->units, source);
    *unit = (struct unit){.end = unit->end};
}

bool read_sources(struct sources *sources, struct debug_sections *x)
{
    struct code_map wanted = map_wanted_code(x->changes);
    struct unit unit = {0};
    line_row_vector rows = {0};
    address_range_vector ranges = {0};
    for (size_t start = 0; wanted.runs.count > 0 && start < x->in[DEBUG_INFO].size &&
                           unit_read(&unit, x, DEBUG_INFO, start);
         start = unit.end) {
        read_ranges(&unit, &unit.root, &ranges);
        bool is_wanted = false;
        for (size_t i = 0; i < ranges.count; i++)
            is_wanted |= code_map_overlaps(&wanted, ranges.items[i]);
        if (is_wanted && table_find(&x->joined_skeletons, start) == NO_INDEX)
            add_unit(sources, &wanted, &unit, &rows);
    }
    survey_finish(&sources->survey);
    spans_finish(&sources->slice_spans);
    VECTOR_FREE(&ranges);
    VECTOR_FREE(&rows);
    unit_free(&unit);
    code_map_free(&wanted);
    return !x->fault;
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < sources->units.count; i++) {
        unit_free(&sources->units.items[i].unit);
        line_table_free(&sources->units.items[i].lines);
    }
    VECTOR_FREE(&sources->units);
    survey_free(&sources->survey);
    VECTOR_FREE(&sources->rows);
    VECTOR_FREE(&sources->slices);
    VECTOR_FREE(&sources->slice_spans);
}

const struct row_slice *source_rows_at(const struct sources *sources, uint64_t address)
{
    uint32_t index = spans_find(&sources->slice_spans, address);
    return index == NO_INDEX ? NULL : &sources->slices.items[index];
}
