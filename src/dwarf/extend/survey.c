#include "dwarf/extend/survey.h"

#include "base/sort.h"

static void add_function(struct survey *survey, const struct entry_walk *walk, uint32_t unit)
{
    bool is_named_elsewhere = entry_attribute(&walk->entry, DW_AT_specification) ||
                              entry_attribute(&walk->entry, DW_AT_abstract_origin);
    size_t parent_count = is_named_elsewhere ? 0 : walk->parents.count - 1;
    VECTOR_PUSH(&survey->functions,
                (struct surveyed_function){walk->entry.offset, NULL, (uint32_t)survey->scopes.count,
                                           unit, (uint32_t)survey->parents.count,
                                           (uint32_t)parent_count});
    VECTOR_APPEND(&survey->parents, walk->parents.items + 1, parent_count);
}

bool survey_entry(struct survey *survey, const struct entry_walk *walk, const struct code_map *map,
                  uint32_t unit)
{
    uint32_t tag = walk->entry.abbreviation->tag;
    if (walk->parents.count == 0 || (tag != DW_TAG_subprogram && !is_inner_scope(tag)))
        return false;
    address_range_vector *ranges = &survey->ranges;
    read_ranges(walk->unit, &walk->entry, ranges);
    bool is_covered = false;
    for (size_t i = 0; i < ranges->count && !is_covered; i++)
        is_covered = code_map_overlaps(map, ranges->items[i]);
    if (!is_covered)
        return false;
    join_ranges(ranges, 0);
    for (const struct address_range *range = ranges->items; range < ranges->items + ranges->count;
         range++) {
        spans_add(&survey->scope_spans, range->start, range->end, survey->scopes.count);
        if (tag == DW_TAG_subprogram)
            spans_add(&survey->function_spans, range->start, range->end, survey->functions.count);
    }
    if (tag == DW_TAG_subprogram)
        add_function(survey, walk, unit);
    VECTOR_PUSH(&survey->scopes, walk->entry.offset);
    return true;
}

void survey_unlisted_functions(struct survey *survey, const struct code_changes *changes,
                               struct address_range range)
{
    const struct named_code *all = changes->functions.items;
    const struct span *spans = survey->function_spans.items;
    for (size_t i = COUNT_BELOW(all, changes->functions.count, range.start);
         i < changes->functions.count && all[i].range.end <= range.end; i++) {
        size_t before = COUNT_BELOW(spans, survey->function_spans.count, all[i].range.end);
        if (before > 0 && spans[before - 1].end > all[i].range.start)
            continue;
        spans_add(&survey->scope_spans, all[i].range.start, all[i].range.end, survey->scopes.count);
        VECTOR_PUSH(
            &survey->functions,
            (struct surveyed_function){NO_ENTRY, &all[i], .scope = (uint32_t)survey->scopes.count});
        VECTOR_PUSH(&survey->scopes, NO_ENTRY);
    }
}

void survey_finish(struct survey *survey)
{
    spans_finish(&survey->function_spans);
    spans_finish(&survey->scope_spans);
}

void survey_free(struct survey *survey)
{
    VECTOR_FREE(&survey->functions);
    VECTOR_FREE(&survey->parents);
    VECTOR_FREE(&survey->scopes);
    VECTOR_FREE(&survey->function_spans);
    VECTOR_FREE(&survey->scope_spans);
    VECTOR_FREE(&survey->ranges);
}

uint32_t survey_scope_at(const struct survey *survey, uint64_t offset)
{
    size_t index = COUNT_BELOW(survey->scopes.items, survey->scopes.count, offset);
    return index < survey->scopes.count && survey->scopes.items[index] == offset ? (uint32_t)index
                                                                                 : NO_INDEX;
}
