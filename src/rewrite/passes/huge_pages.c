/* Starts a large amount of new code on a huge page, in memory and in the file.
 *
 * Where the page cache holds a file in huge pages, Linux maps each with one fault and one TLB
 * entry, but only if the address and the offset agree. */
#include "rewrite/passes/passes.h"
#include "rewrite/plan/placed.h"

/* The file grows by up to a huge page, which must be a small part of it. */
enum { SMALLEST_INPUT = 8 * HUGE_PAGE_SIZE };

/* Shuffled layouts are made by the hundred, so only one seed in this many pays for the padding. */
enum { SHUFFLED_PERIOD = 8 };

void align_to_huge_pages(struct plan *plan)
{
    const struct rewrite_settings *settings = plan->settings;
    uint64_t size = 0;
    for (size_t i = 0; i < plan->fragments.count; i++)
        size += placed_fragment(plan->sizes, plan->fragments.items[i])->size;
    plan->starts_on_huge_page = settings->shuffle_seed
                                    ? settings->shuffle_seed % SHUFFLED_PERIOD == 1
                                    : size >= HUGE_PAGE_SIZE && !settings->has_growth_limit &&
                                          image_loaded_size(&plan->binary->image) >= SMALLEST_INPUT;
}
