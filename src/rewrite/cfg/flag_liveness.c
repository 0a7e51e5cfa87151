/* Liveness of the condition flags. The ABI makes them dead at calls and returns, but hand-written
 * code passes them anyway, so they are assumed dead there only until a reader is seen. */
#include "rewrite/cfg/builder.h"

struct liveness {
    const struct cfgs *cfgs;
    const struct cfg *cfg;
    bool looks_outside;
    uint8_t at_address_taken;
};

static struct cfg *target_cfg(const struct cfgs *cfgs, const struct block *block)
{
    return cfgs->of_function[cfgs->binary->fragments.items[block->target_fragment].function];
}

static uint8_t live_at_return(const struct cfg *cfg)
{
    return cfg->returns_flags ? ALL_FLAGS : 0;
}

/* At a callee, or at a jump's target in another function. */
static uint8_t live_at_target(const struct liveness *l, const struct block *block)
{
    if (block->target_fragment == NO_INDEX)
        return block->exit == EXIT_CALL ? 0 : ALL_FLAGS;
    const struct fragment *fragment = &l->cfgs->binary->fragments.items[block->target_fragment];
    if (fragment->reason == REASON_PLT)
        return 0;
    if (block_target(block) != fragment->address || fragment->is_cold_part)
        return ALL_FLAGS;
    return l->looks_outside ? atomic_load_explicit(&l->cfgs->flags_at_entry[block->target_fragment],
                                                   memory_order_relaxed)
                            : 0;
}

static uint8_t live_on_edge(const struct liveness *l, const struct block *block, bool is_taken)
{
    uint32_t successor = is_taken ? block->taken : block->next;
    if (successor != NO_BLOCK)
        return l->cfg->blocks[successor].flags_live;
    if (is_taken)
        return live_at_target(l, block) | live_at_return(l->cfg);
    /* A call at the very end does not return. */
    return block_calls(block) || block->exit == EXIT_TRAP ? 0 : ALL_FLAGS;
}

static uint8_t live_at_end(const struct liveness *l, const struct block *block,
                           const uint8_t *at_tables)
{
    switch (block->exit) {
    case EXIT_RETURN:
        return live_at_return(l->cfg);
    case EXIT_TABLE:
        return at_tables[l->cfg->table_sites[block->taken].table];
    case EXIT_INDIRECT_JUMP:
        return l->cfg->is_opaque ? ALL_FLAGS : l->at_address_taken | live_at_return(l->cfg);
    case EXIT_CALL:
        return live_at_target(l, block) | live_on_edge(l, block, false);
    default:
        return (block_jumps(block) ? live_on_edge(l, block, true) : 0) |
               (block_falls(block) ? live_on_edge(l, block, false) : 0);
    }
}

/* Only contrived code keeps flags live across many blocks. After PASS_LIMIT passes, all are live.
 */
static void solve(struct liveness *l, struct cfg *cfg)
{
    enum { PASS_LIMIT = 16 };
    uint8_t *at_tables = ALLOCATE(uint8_t, cfg->table_count);
    bool changed = true;
    for (unsigned pass = 0; changed; pass++) {
        changed = false;
        for (uint32_t t = 0; t < cfg->table_count; t++)
            for (uint32_t i = 0; i < cfg->tables[t].block_count; i++)
                at_tables[t] |= cfg->blocks[cfg->tables[t].blocks[i]].flags_live;
        for (uint32_t i = cfg->block_count; i-- > 0;) {
            struct block *block = &cfg->blocks[i];
            uint8_t after = pass < PASS_LIMIT ? live_at_end(l, block, at_tables) : ALL_FLAGS;
            uint8_t live =
                block->flags_live | block->flags_read | (after & (uint8_t)~block->flags_written);
            changed |= live != block->flags_live;
            block->flags_live = live;
            if ((block->traits & BLOCK_ADDRESS_TAKEN) && (live & ~l->at_address_taken)) {
                l->at_address_taken |= live;
                changed = true;
            }
        }
    }
    free(at_tables);
}

void find_live_flags(const struct cfgs *cfgs, struct cfg *cfg)
{
    solve(&(struct liveness){cfgs, cfg, false, 0}, cfg);
}

/* The inputs from which a function's flags were last computed. They only grow. */
struct assumptions {
    const uint32_t *targets; /* the fragments that it calls or jumps to */
    uint32_t target_count;
    uint32_t sum_at_targets; /* of their flags_at_entry */
    bool returns_flags;
};

struct sharing {
    struct cfgs *cfgs;
    struct assumptions *assumed;
    bool is_first_round;
    atomic_bool changed;
    struct arena arenas[WORKER_LIMIT];
    u32_vector scratch[WORKER_LIMIT];
};

/* Sets `returns_flags` of each callee whose flags are read afterwards. Lists all callees in
 * `targets`. */
static void mark_callees(struct sharing *s, const struct liveness *l, u32_vector *targets)
{
    const struct cfg *cfg = l->cfg;
    visit_blocks(s->cfgs, cfg);
    targets->count = 0;
    for (const struct block *block = cfg->blocks; block < cfg->blocks + cfg->block_count; block++) {
        if (block->target_fragment == NO_INDEX)
            continue;
        VECTOR_PUSH(targets, block->target_fragment);
        if (block->exit == EXIT_CALL ? live_on_edge(l, block, false) : live_at_return(cfg)) {
            struct cfg *callee = target_cfg(s->cfgs, block);
            if (callee && !atomic_exchange(&callee->returns_flags, true))
                s->changed = true;
        }
    }
}

static void update_function(void *context, size_t index, unsigned worker)
{
    struct sharing *s = context;
    struct cfg *cfg = s->cfgs->of_function[s->cfgs->functions.items[index]];
    struct liveness l = {s->cfgs, cfg, true, 0};
    struct assumptions *assumed = &s->assumed[index];
    u32_vector *targets = &s->scratch[worker];
    if (s->is_first_round) {
        mark_callees(s, &l, targets);
        assumed->targets = ARENA_COPY_VECTOR(&s->arenas[worker], targets);
        assumed->target_count = (uint32_t)targets->count;
    }
    uint32_t sum = 0;
    for (uint32_t i = 0; i < assumed->target_count; i++)
        sum += atomic_load_explicit(&s->cfgs->flags_at_entry[assumed->targets[i]],
                                    memory_order_relaxed);
    bool returns_flags = cfg->returns_flags;
    if (sum == assumed->sum_at_targets && returns_flags == assumed->returns_flags)
        return;
    assumed->sum_at_targets = sum;
    assumed->returns_flags = returns_flags;
    solve(&l, cfg);
    uint8_t live = cfg->blocks[0].flags_live;
    if (atomic_exchange(&s->cfgs->flags_at_entry[cfg->function->fragments[0]], live) != live)
        s->changed = true;
    mark_callees(s, &l, targets);
}

/* For code without a graph: the flags that it reads before its first branch, call or return. */
static uint8_t flags_read_first(const struct binary *binary, uint64_t address)
{
    enum { INSNS_EXAMINED = 32 };
    struct code code = code_at(binary, address);
    uint8_t read = 0, written = 0;
    for (unsigned i = 0; i < INSNS_EXAMINED && code.size > 0 && written != ALL_FLAGS; i++) {
        struct insn insn;
        binary->arch->decode(code, &insn);
        read |= insn.flags_read & (uint8_t)~written;
        written |= insn.flags_written;
        if (insn.kind > INSN_JUMP)
            break;
        code = insn.kind == INSN_JUMP ? code_at(binary, insn.target) : code_from(code, insn.size);
    }
    return read;
}

static void examine_fragment(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct cfgs *cfgs = context;
    const struct fragment *fragment = &cfgs->binary->fragments.items[index];
    if (!cfgs->of_function[fragment->function])
        cfgs->flags_at_entry[index] |= flags_read_first(cfgs->binary, fragment->address);
}

void share_live_flags(struct cfgs *cfgs)
{
    enum { ROUND_LIMIT = 64 };
    const u32_vector *functions = &cfgs->functions;
    struct sharing s = {cfgs, ALLOCATE(struct assumptions, functions->count), .changed = true};
    parallel_for(cfgs->binary->fragments.count, 1024, examine_fragment, cfgs);
    for (unsigned round = 0; atomic_exchange(&s.changed, false); round++) {
        for (size_t i = 0; round == ROUND_LIMIT && i < functions->count; i++)
            cfgs->of_function[functions->items[i]]->returns_flags = true;
        s.is_first_round = round == 0;
        parallel_for(functions->count, 256, update_function, &s);
    }
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        arena_free(&s.arenas[i]);
        VECTOR_FREE(&s.scratch[i]);
    }
    free(s.assumed);
}

uint8_t flags_live_after(const struct cfgs *cfgs, const struct cfg *cfg, const struct block *block,
                         bool is_taken)
{
    return live_on_edge(&(struct liveness){cfgs, cfg, true, 0}, block, is_taken);
}
