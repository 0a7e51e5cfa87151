/* An index of the address map. The ranges stay packed, and each worker unpacks the few fragments
 * that it is looking at. */
#include "base/compress.h"
#include "base/sort.h"
#include "verify/checker.h"

enum { BLOCK_BITS = 9 };

struct expansion {
    struct verifier *v;
    map_frame_vector frames;
    atomic_bool failed;
};

static void expand(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct expansion *e = context;
    if (!expand_checked_frame(e->frames.items[index], &e->v->map_frames.items[index]))
        e->failed = true;
}

static bool add_fragments(struct verifier *v, struct cursor in)
{
    while (cursor_left(&in) > 0) {
        struct map_range first = {0};
        struct cursor ranges = address_map_next_fragment(&in, &first.address);
        if (!unpack_range(&ranges, &first) || !is_new_code(v, first.address) ||
            (v->fragments.count && first.address <= VECTOR_LAST(&v->fragments).address))
            return false;
        VECTOR_PUSH(&v->fragments, (struct output_fragment){
                                       first.address, first.return_to ? NOWHERE : first.origin,
                                       ranges.data, ranges.size});
    }
    return true;
}

static void index_blocks(struct verifier *v)
{
    uint32_t count = 0;
    for (uint64_t block = 0; block <= (v->new_text.size >> BLOCK_BITS) + 1; block++) {
        while (count < v->fragments.count &&
               v->fragments.items[count].address < v->new_text.address + (block << BLOCK_BITS))
            count++;
        VECTOR_PUSH(&v->fragments_below, count);
    }
}

bool load_address_map(struct verifier *v, struct error *err)
{
    struct expansion e = {.v = v};
    if (!address_map_open(&v->output, &e.frames, err))
        return false;
    VECTOR_RESET(&v->map_frames, e.frames.count);
    parallel_for(e.frames.count, 1, expand, &e);
    VECTOR_FREE(&e.frames);
    bool ok = !e.failed;
    for (size_t i = 0; ok && i < v->map_frames.count; i++)
        ok =
            add_fragments(v, cursor_make(v->map_frames.items[i].data, v->map_frames.items[i].size));
    index_blocks(v);
    return ok || address_map_is_damaged(&v->output, err);
}

/* The last that starts at or below an address of new code, or NULL. */
static const struct output_fragment *fragment_before(const struct verifier *v, uint64_t address)
{
    const uint32_t *below =
        &v->fragments_below.items[(address - v->new_text.address) >> BLOCK_BITS];
    size_t count = below[0];
    while (count < below[1] && v->fragments.items[count].address <= address)
        count++;
    return count ? &v->fragments.items[count - 1] : NULL;
}

uint64_t fragment_origin_at(const struct verifier *v, uint64_t address)
{
    const struct output_fragment *fragment = fragment_before(v, address);
    return fragment && fragment->address == address ? fragment->origin : NOWHERE;
}

static bool is_valid_range(const struct verifier *v, const struct output_fragment *fragment,
                           const struct map_range *range)
{
    uint64_t end = fragment == &VECTOR_LAST(&v->fragments) ? v->new_text.address + v->new_text.size
                                                           : fragment[1].address;
    return range->size && range->size <= end - range->address && range->kind <= RANGE_GUARD;
}

/* Stops at a range that is malformed or leaves the new code. The fragment's own check then finds
 * code that the map does not cover. */
static void unpack(const struct verifier *v, const struct output_fragment *fragment,
                   struct unpacked_fragment *into)
{
    struct cursor in = cursor_make(fragment->ranges, fragment->ranges_size);
    into->fragment = fragment;
    /* A packed range takes at least two bytes. */
    VECTOR_RESERVE(&into->ranges, fragment->ranges_size / 2 + 1);
    struct map_range *next = into->ranges.items;
    const struct map_range start = {.address = fragment->address}, *previous = &start;
    while (unpack_range_after(&in, previous, next) && is_valid_range(v, fragment, next))
        previous = next++;
    into->ranges.count = (size_t)(next - into->ranges.items);
}

void unpack_fragment(struct checker *c, const struct output_fragment *fragment)
{
    const map_range_vector *ranges = &c->unpacked[0].ranges;
    unpack(c->v, fragment, &c->unpacked[0]);
    c->fragment = (struct address_span){
        fragment->address,
        ranges->count ? VECTOR_LAST(ranges).address + VECTOR_LAST(ranges).size : fragment->address};
}

static const map_range_vector *ranges_of(struct checker *c, const struct output_fragment *fragment)
{
    for (unsigned i = 0; i < CACHED_FRAGMENTS; i++)
        if (c->unpacked[i].fragment == fragment)
            return &c->unpacked[i].ranges;
    c->last_unpacked = c->last_unpacked % (CACHED_FRAGMENTS - 1) + 1;
    unpack(c->v, fragment, &c->unpacked[c->last_unpacked]);
    return &c->unpacked[c->last_unpacked].ranges;
}

/* A call often enters a fragment just after its start, which is not worth unpacking it for. */
static bool find_early_range(const struct output_fragment *fragment, uint64_t address,
                             struct map_range *range)
{
    enum { BYTES_SEARCHED = 32 };
    struct cursor in = cursor_make(fragment->ranges, fragment->ranges_size);
    *range = (struct map_range){.address = fragment->address};
    while (address - fragment->address < BYTES_SEARCHED && unpack_range(&in, range) && range->size)
        if (address - range->address < range->size)
            return true;
    return false;
}

bool find_range(struct checker *c, uint64_t address, struct map_range *range)
{
    const map_range_vector *ranges = &c->unpacked[0].ranges;
    if (!span_holds(c->fragment, address)) {
        const struct output_fragment *fragment =
            is_new_code(c->v, address) ? fragment_before(c->v, address) : NULL;
        if (!fragment)
            return false;
        if (find_early_range(fragment, address, range))
            return is_valid_range(c->v, fragment, range);
        ranges = ranges_of(c, fragment);
    }
    size_t count = COUNT_BELOW(ranges->items, ranges->count, address + 1);
    if (count == 0)
        return false;
    *range = ranges->items[count - 1];
    return address - range->address < range->size;
}
