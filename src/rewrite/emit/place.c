/* Assigns addresses to the output fragments and to the islands of veneers between them. */
#include "rewrite/emit/place.h"

#include "elf/sections.h"
#include "rewrite/emit/inject.h"
#include "rewrite/emit/veneers.h"

enum { SECTION_ALIGNMENT = 64 };

static bool avoids_page_ends(const struct fragment_state *state, uint64_t address)
{
    for (uint32_t i = 0; i < state->sensitive_count; i++)
        if ((address + state->sensitive_offsets[i] + PAGE_END_SIZE) % SMALL_PAGE_SIZE <
            PAGE_END_SIZE)
            return false;
    return true;
}

/* The first address at which no sensitive op ends a page. With thousands of them, there may be
 * none. */
static uint64_t address_for(const struct fragment_state *state, uint64_t lowest, uint64_t alignment)
{
    lowest = align_up(lowest, alignment);
    for (uint64_t address = lowest; address < lowest + SMALL_PAGE_SIZE; address += alignment)
        if (avoids_page_ends(state, address))
            return address;
    return lowest;
}

static void assign_addresses(struct emitter *e)
{
    uint64_t address = e->code_start;
    for (size_t i = 0, next_island = 0; i < e->plan->fragments.count; i++) {
        if (next_island < e->islands.count && e->islands.items[next_island].first_fragment == i) {
            struct island *island = &e->islands.items[next_island++];
            island->address = address;
            address += island->capacity;
        }
        const struct output_fragment *fragment = e->plan->fragments.items[i];
        const struct fragment_state *state = state_of(e, fragment);
        struct placed_fragment *placed = placed_fragment(&e->placed, fragment);
        visit_blocks(e->plan->cfgs, fragment->function->cfg);
        placed->address =
            address_for(state, address, MAXIMUM(state->alignment, e->binary->arch->insn_alignment));
        address = placed->address + placed->size;
    }
    e->code_end = align_up(address + 1, SECTION_ALIGNMENT);
}

bool begin_output(struct emitter *e, struct spill *spill, struct error *err)
{
    /* Code and read-only data; a counting copy has writable data between them. */
    return extension_begin(e->output, &e->binary->image, e->binary->arch->page_size,
                           is_instrumenting(e->plan) ? 3 : 2, spill, err);
}

bool place_fragments(struct emitter *e, u32_vector *out_of_reach)
{
    uint64_t alignment = e->plan->starts_on_huge_page ? HUGE_PAGE_SIZE : SECTION_ALIGNMENT;
    e->code_start = extension_next_address(e->output, SHF_EXECINSTR, alignment);
    free_islands(e);
    for (bool is_settled = false; !is_settled;) {
        assign_addresses(e);
        is_settled = settle_islands(e, is_instrumenting(e->plan) ? locate_runtime(e) : e->code_end,
                                    out_of_reach);
        if (out_of_reach->count > 0)
            return false;
    }
    extension_add(e->output, SECTION_CODE, SHF_EXECINSTR, alignment, e->code_end - e->code_start);
    return true;
}
