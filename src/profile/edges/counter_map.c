#include "profile/edges/counter_map.h"

#include "inject/descriptor.h"

enum { OUTSIDE = 0, PART_LIMIT = 2 };

enum arc_meaning { ARC_SILENT, ARC_EDGE, ARC_BODY };

/* Counts wrap around, so one below zero needs no care here. */
struct arc {
    uint32_t from, to;
    uint64_t count;
    struct edge edge;         /* for ARC_EDGE; for ARC_BODY, `to` is the block's address */
    uint64_t plain_successor; /* the end of its block, if it is the only way out; else 0 */
    uint32_t instructions;    /* for ARC_BODY */
    enum arc_meaning meaning;
    bool takes_address_of_target;
};

struct node {
    uint64_t surplus;  /* of what is known to enter over what is known to leave */
    uint64_t address;  /* of a block's top */
    uint32_t unknowns; /* arcs */
    uint32_t unknown_xor;
};

struct solver {
    struct edge_profile *profile;
    struct raw_counts counts;
    struct profiled_function parts[PART_LIMIT];
    VECTOR(struct arc) arcs;
    VECTOR(struct node) nodes;
};

bool raw_counts_any(const struct raw_counts *counts, uint64_t counters, uint64_t sites)
{
    uint64_t any = 0;
    for (uint64_t i = 0; i < MINIMUM(counters, counts->counter_count) && !any; i++)
        any = counts->counters[i];
    return any || (counts->target_count && (counts->targets->key >> 32) - counts->site < sites);
}

bool raw_counts_skip(struct raw_counts *counts, uint64_t counters, uint64_t sites)
{
    if (counters > counts->counter_count)
        return false;
    counts->counters += counters;
    counts->counter_count -= counters;
    counts->site += sites;
    for (; counts->target_count && counts->targets->key >> 32 < counts->site;
         counts->target_count--)
        counts->targets++;
    return true;
}

static void settle_arc(struct solver *s, struct arc *arc, uint64_t count)
{
    arc->count = count;
    s->nodes.items[arc->from].surplus -= count;
    s->nodes.items[arc->to].surplus += count;
}

static void count_unknown(struct solver *s, uint32_t index, uint32_t change)
{
    const uint32_t ends[] = {s->arcs.items[index].from, s->arcs.items[index].to};
    for (unsigned i = 0; i < 2; i++) {
        s->nodes.items[ends[i]].unknowns += change;
        s->nodes.items[ends[i]].unknown_xor ^= index;
    }
}

static bool add_arc(struct solver *s, struct arc arc, bool is_counted)
{
    VECTOR_PUSH(&s->arcs, arc);
    if (!is_counted) {
        count_unknown(s, (uint32_t)s->arcs.count - 1, 1);
        return true;
    }
    if (s->counts.counter_count > 0)
        settle_arc(s, &VECTOR_LAST(&s->arcs), *s->counts.counters);
    return raw_counts_skip(&s->counts, 1, 0);
}

static struct profiled_function *part_at(struct solver *s, uint64_t address)
{
    for (unsigned i = 0; i < PART_LIMIT; i++)
        if (address - s->parts[i].address < s->parts[i].size)
            return &s->parts[i];
    return NULL;
}

static void add_site(struct solver *s, uint64_t from, enum edge_kind kind)
{
    const struct raw_counts *counts = &s->counts;
    for (size_t i = 0; i < counts->target_count && counts->targets[i].key >> 32 == counts->site;
         i++) {
        uint32_t code = (uint32_t)counts->targets[i].key;
        uint64_t to = code == TARGET_ELSEWHERE ? ELSEWHERE : counts->image_start + code - 1;
        int64_t count = (int64_t)MINIMUM(counts->targets[i].count, INT64_MAX);
        edge_profile_add(s->profile, (struct edge){from, to, count, kind});
        /* The graph sees a jump to a label as an arrival from outside. */
        if (kind == EDGE_BRANCH && to != s->parts[0].address && part_at(s, to))
            edge_profile_add(s->profile, (struct edge){0, to, -count, EDGE_ENTRY});
    }
    raw_counts_skip(&s->counts, 0, 1);
}

static bool read_links(struct solver *s, struct cursor *in, uint32_t block, uint64_t last,
                       uint64_t end)
{
    static const enum edge_kind kinds[] = {
        [LINK_BRANCH] = EDGE_BRANCH, [LINK_CALL] = EDGE_CALL, [LINK_RETURN] = EDGE_RETURN};
    size_t first_arc = s->arcs.count;
    for (uint8_t bits = 0; !(bits & LINK_LAST);) {
        bits = cursor_u8(in);
        unsigned kind = bits & LINK_KIND;
        uint64_t distance = kind == LINK_SILENT ? 0 : (uint64_t)cursor_sleb(in);
        struct arc arc = {
            .from = kind == LINK_RETURN ? OUTSIDE : 2 * block + 2,
            .edge = {last, end + distance, 0, kinds[kind]},
            .meaning = kind == LINK_SILENT ? ARC_SILENT : ARC_EDGE,
        };
        if (bits & LINK_TO_BLOCK) {
            if (block + distance >= s->nodes.count / 2)
                return false;
            arc.to = 2 * (uint32_t)(block + distance) + 1;
            arc.takes_address_of_target = true;
        }
        if (in->failed || !add_arc(s, arc, bits & LINK_COUNTED))
            return false;
    }
    if (s->arcs.count == first_arc + 1)
        VECTOR_LAST(&s->arcs).plain_successor = end;
    return true;
}

static bool read_blocks(struct solver *s, struct cursor *in)
{
    uint64_t block_count = cursor_uleb(in), end = s->parts[0].address;
    if (block_count > cursor_left(in) / 6)
        return false;
    VECTOR_RESET(&s->nodes, 2 * block_count + 1);
    s->arcs.count = 0;
    for (uint32_t block = 0, top = 1; block < block_count; block++, top += 2) {
        uint8_t bits = cursor_u8(in);
        uint64_t address = s->nodes.items[top].address = end + (uint64_t)cursor_sleb(in);
        end = address + cursor_uleb(in);
        uint64_t last = end - cursor_u8(in);
        struct arc body = {top, top + 1, .edge.to = address,
                           .instructions = (uint32_t)cursor_uleb(in), .meaning = ARC_BODY};
        if (bits & MAP_ROOT)
            add_arc(s,
                    (struct arc){OUTSIDE, top, .edge = {0, address, 0, EDGE_ENTRY},
                                 .meaning = ARC_EDGE},
                    false);
        if (!add_arc(s, body, bits & MAP_COUNTED) || !read_links(s, in, block, last, end))
            return false;
        if (bits & (MAP_CALL_SITE | MAP_JUMP_SITE))
            add_site(s, last, bits & MAP_CALL_SITE ? EDGE_CALL : EDGE_BRANCH);
    }
    return true;
}

/* A node with one unknown arc decides it, which may leave the node at its other end with one. */
static void peel_leaves(struct solver *s)
{
    for (uint32_t start = 1; start < s->nodes.count; start++) {
        for (uint32_t at = start; at != OUTSIDE && s->nodes.items[at].unknowns == 1;) {
            const struct node *node = &s->nodes.items[at];
            struct arc *arc = &s->arcs.items[node->unknown_xor];
            count_unknown(s, node->unknown_xor, UINT32_MAX);
            settle_arc(s, arc, arc->from == at ? node->surplus : -node->surplus);
            at = arc->from == at ? arc->to : arc->from;
        }
    }
}

static void prepare_for_fdata(struct solver *s, struct arc *arc)
{
    if (arc->edge.to == arc->plain_successor &&
        part_at(s, arc->edge.to) == part_at(s, arc->edge.from))
        arc->edge.kind = EDGE_RETURN;
    else if (arc->count == 0)
        VECTOR_PUSH(&s->profile->idle_targets, arc->edge.to);
}

static void report_arcs(struct solver *s)
{
    for (size_t i = 0; i < s->arcs.count; i++) {
        struct arc *arc = &s->arcs.items[i];
        arc->edge.count = (int64_t)arc->count;
        if (arc->takes_address_of_target)
            arc->edge.to = s->nodes.items[arc->to].address;
        if (s->profile->is_for_fdata && arc->meaning == ARC_EDGE && arc->edge.kind == EDGE_BRANCH)
            prepare_for_fdata(s, arc);
        if (arc->count == 0)
            continue;
        struct profiled_function *part = arc->meaning == ARC_BODY ? part_at(s, arc->edge.to) : NULL;
        if (part)
            part->instructions =
                (int64_t)((uint64_t)part->instructions + arc->count * arc->instructions);
        else if (arc->meaning == ARC_EDGE)
            edge_profile_add(s->profile, arc->edge);
    }
    for (unsigned i = 0; i < PART_LIMIT; i++)
        if (s->parts[i].size)
            edge_profile_add_function(s->profile, s->parts[i]);
}

static bool solve_function(struct solver *s, struct cursor in)
{
    memset(s->parts, 0, sizeof s->parts);
    uint64_t part_count = cursor_uleb(&in);
    for (uint64_t i = 0; i < MINIMUM(part_count, PART_LIMIT); i++) {
        s->parts[i].address = cursor_uleb(&in);
        s->parts[i].size = cursor_uleb(&in);
        s->parts[i].name = cursor_string(&in);
        s->parts[i].local_rank = (uint32_t)cursor_uleb(&in);
    }
    if (part_count > PART_LIMIT || !read_blocks(s, &in) || in.failed)
        return false;
    peel_leaves(s);
    report_arcs(s);
    return true;
}

bool solve_counter_map(struct cursor map, struct raw_counts *counts, struct edge_profile *profile)
{
    struct solver s = {.profile = profile};
    while (!map.failed && cursor_left(&map) > 0) {
        uint64_t counters = cursor_uleb(&map), sites = cursor_uleb(&map);
        struct cursor record = cursor_slice(&map, cursor_uleb(&map));
        s.counts = *counts;
        map.failed |= raw_counts_any(counts, counters, sites) && !solve_function(&s, record);
        map.failed |= !raw_counts_skip(counts, counters, sites);
    }
    VECTOR_FREE(&s.arcs);
    VECTOR_FREE(&s.nodes);
    return !map.failed;
}
