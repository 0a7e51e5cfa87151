#include "profile/perf/branch_records.h"

/* A longer stretch between two taken branches means that records are missing between them. */
enum { LONGEST_RUN = 16 << 10 };

static bool is_tuned(const struct branch_records *r)
{
    return r->ran != r->tuned.original;
}

static uint64_t in_original(const struct branch_records *r, uint64_t address)
{
    return is_tuned(r) ? original_address(&r->tuned, address) : address;
}

bool branch_records_start(struct branch_records *r, const struct image *ran,
                          const struct image *binary, struct edge_profile *profile,
                          struct error *err)
{
    *r = (struct branch_records){ran, {binary, arch_for(binary, err), {0}}, .profile = profile};
    return r->tuned.arch && (!is_tuned(r) || address_map_read(ran, &r->tuned.ranges, err));
}

void branch_records_free(struct branch_records *r)
{
    VECTOR_FREE(&r->tuned.ranges);
    VECTOR_FREE(&r->passed);
}

static void add_edge(struct branch_records *r, uint64_t from, uint64_t to, uint64_t count,
                     enum edge_kind kind)
{
    edge_profile_add(r->profile, (struct edge){from, to, (int64_t)count, kind});
}

static struct insn instruction_at(const struct branch_records *r, uint64_t address)
{
    struct cursor bytes = image_bytes_at(r->ran, address);
    struct insn insn = {.size = 1, .kind = INSN_INVALID};
    if (bytes.size > 0)
        r->tuned.arch->decode((struct code){bytes.data, address, bytes.size}, &insn);
    return insn;
}

static bool follows_call(const struct branch_records *r, uint64_t address)
{
    enum { LONGEST_CALL = 8 };
    for (unsigned size = r->tuned.arch->insn_alignment; size <= LONGEST_CALL;
         size += r->tuned.arch->insn_alignment) {
        struct insn insn = instruction_at(r, address - size);
        if (insn.size == size && (insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL))
            return true;
    }
    return false;
}

void add_taken_branch(struct branch_records *r, uint64_t from, uint64_t to, uint64_t count)
{
    if (from == ELSEWHERE) {
        if (to != ELSEWHERE && !follows_call(r, to))
            add_edge(r, from, in_original(r, to), count, EDGE_CALL);
        return;
    }
    struct insn insn = instruction_at(r, from);
    if (insn_is_direct(&insn) && insn.target != to)
        return;
    if (is_tuned(r) && insn.kind >= INSN_JUMP && insn.kind <= INSN_RETURN)
        add_original_edges(&r->tuned, from, to, count, r->profile);
    else if (insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL)
        add_edge(r, from, to, count, EDGE_CALL);
    else if (insn_is_direct(&insn) || insn.kind == INSN_INDIRECT_JUMP)
        add_edge(r, from, to, count, EDGE_BRANCH);
}

void add_straight_run(struct branch_records *r, uint64_t start, uint64_t last, uint64_t count)
{
    if (start == ELSEWHERE || last - start > LONGEST_RUN)
        return;
    r->passed.count = 0;
    uint64_t at = start;
    for (struct insn insn; at < last; at += insn.size) {
        insn = instruction_at(r, at);
        if ((insn.kind >= INSN_JUMP && insn.kind <= INSN_RETURN && insn.kind != INSN_BRANCH) ||
            insn.kind == INSN_INVALID)
            return;
        /* In a tuned file, any two neighbours may have had a jump between them. */
        if (insn.kind == INSN_BRANCH || is_tuned(r)) {
            VECTOR_PUSH(&r->passed, at);
            VECTOR_PUSH(&r->passed, at + insn.size);
        }
    }
    for (size_t i = 0; at == last && i < r->passed.count; i += 2) {
        if (is_tuned(r))
            add_original_edges(&r->tuned, r->passed.items[i], r->passed.items[i + 1], count,
                               r->profile);
        else
            add_edge(r, r->passed.items[i], r->passed.items[i + 1], count, EDGE_BRANCH);
    }
}

void add_sampled_address(struct branch_records *r, uint64_t address, uint64_t count)
{
    if (in_original(r, address) != ELSEWHERE)
        add_edge(r, 0, in_original(r, address), count, EDGE_SAMPLE);
}
