/* Finds the entries that describe code which was copied: functions, inlined calls and blocks. */
#pragma once
#include "dwarf/extend/lists.h"

#define NO_ENTRY UINT64_MAX

struct surveyed_function {
    uint64_t offset;                     /* or NO_ENTRY */
    const struct named_code *unlisted;   /* with NO_ENTRY, the function */
    uint32_t scope;                      /* its own */
    uint32_t unit;                       /* as survey_entry was told */
    uint32_t first_parent, parent_count; /* the entries around it that its full name needs */
};

/* A zeroed survey is empty. Units must be visited in order. */
struct survey {
    VECTOR(struct surveyed_function) functions;
    u64_vector parents;
    u64_vector scopes; /* their offsets */
    span_index function_spans, scope_spans;
    address_range_vector ranges; /* of the last entry */
};

/* Adds the entry if it has code that `map` covers, and returns whether it did. */
bool survey_entry(struct survey *survey, const struct entry_walk *walk, const struct code_map *map,
                  uint32_t unit);

/* Adds the functions in `range` that have no entry. With -gline-tables-only, most have none. */
void survey_unlisted_functions(struct survey *survey, const struct code_changes *changes,
                               struct address_range range);

/* Call it after adding, and before a search in the spans. */
void survey_finish(struct survey *survey);
void survey_free(struct survey *survey);

/* NO_INDEX if the entry is no scope of the survey. */
uint32_t survey_scope_at(const struct survey *survey, uint64_t offset);
