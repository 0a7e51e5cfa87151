/* The bytes of a raw profile of this module: as a slot (see slot_format.h), or packed as LLVM's
 * runtime would write it. Nothing here touches a file. */
#pragma once
#include "module.h"

enum { PLACEHOLDER_SIZE = 512 };

/* Offsets from the profile's start. */
struct plan {
    size_t records, mark, log, counters, bitmap;
    size_t tails[2];
    size_t values;         /* from the start of a tail */
    size_t value_capacity; /* pairs in a tail, and nodes in the log */
    size_t size;
    bool packed;
};

/* Of the process's slot, or of the one that it is claiming. The plans of a module's slots differ
 * only in their value capacity, and agree on all offsets up to `log`. */
extern struct plan slot_plan;

/* False if the module is too large. */
bool image_make_plans(void);

/* The plan for another capacity. Its size is above INT32_MAX if that is too large. */
struct plan image_plan_for(size_t value_capacity, bool packed);

static inline struct slot_mark *image_mark(uint8_t *image)
{
    return (struct slot_mark *)(image + slot_plan.mark);
}

static inline struct value_node *image_log(uint8_t *image)
{
    return (struct value_node *)(image + slot_plan.log);
}

/* Writes a slot with no counts into zeroed memory. Returns where the zeros at its end start. */
size_t image_write_slot(uint8_t *image);

/* Whether a slot is what image_write_slot wrote, but for counts. So that start-up stays quick,
 * each run checks the next share of a large slot. */
bool image_is_sound(uint8_t *image);

/* For value data that goes with this copy of the records. */
struct value_sum image_start_sum(const uint8_t *records);

/* Adds nodes to the values that llvm-profdata sees. The log counts as cleared from then on: clear
 * it, then call image_resume_log. If they do not all fit, it publishes some only with `may_drop`.
 */
enum publishing { PUBLISHED, PUBLISHED_SOME, NEEDS_ROOM, NOT_PUBLISHED };
enum publishing image_publish(uint8_t *image, const struct value_node *nodes, uint32_t count,
                              bool may_drop);
void image_resume_log(uint8_t *image);
bool image_log_is_published(uint8_t *image);

/* Writes all of a packed profile but its counters and bitmap into zeroed memory. Returns its size,
 * at most plan->size, or 0 if memory ran out. Sets `*dropped` if values did not fit. */
size_t image_write_packed(uint8_t *image, const struct plan *plan, const struct value_node *nodes,
                          uint32_t count, bool *dropped);

/* A valid profile without counts, of PLACEHOLDER_SIZE bytes, that makes readers pass over all up to
 * `size`. It stands in for the start of a slot while the rest is written. */
void image_write_placeholder(uint8_t *out, uint64_t size);

/* Where the parts of some raw profile lie, by its header. */
struct outline {
    uint64_t version_word, record_count, counters_delta, bitmap_delta, names_delta;
    uint64_t records, mark, counters, counters_size, bitmap, bitmap_size, names, names_size, values;
};
enum { LARGEST_HEADER = 152 };

/* False if this is not a header of the module's raw version. */
bool image_outline(const uint8_t *header, struct outline *outline);
