#include "rewrite/counts/stale/signing.h"

#include "base/random.h"
#include "base/sort.h"
#include "rewrite/counts/counts.h"
#include "rewrite/counts/stale/anchors.h"

/* An address that several instructions materialize, at the last of them. */
struct split_address {
    uint64_t from, to;
    bool is_accessed;
};

struct signer_scratch {
    VECTOR(struct split_address) split_addresses;
    u64_vector anchors;
    u32_vector references, successors;
    uint8_t sketch[SKETCH_SIZE];
    struct arena arena;
};

enum sketch_state { SKETCH_MISSING, SKETCH_BEING_STORED, SKETCH_STORED };

struct signer {
    const struct binary *binary;
    struct anchor_index anchors;
    _Atomic uint8_t *sketch_states; /* for each function: enum sketch_state */
    struct signer_scratch scratch[WORKER_LIMIT];
};

struct hashed_insn {
    struct insn insn;
    struct referent referent;
    uint32_t operation;
    uint64_t token; /* without registers and places in the stack frame */
    uint64_t exact; /* with them */
    bool only_moves;
};

struct signer *signer_new(const struct binary *binary)
{
    struct signer *signer = ALLOCATE(struct signer, 1);
    signer->binary = binary;
    signer->sketch_states = ALLOCATE(_Atomic uint8_t, binary->functions.count);
    anchor_index_make(&signer->anchors, binary);
    return signer;
}

void signer_free(struct signer *signer)
{
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        struct signer_scratch *scratch = &signer->scratch[i];
        VECTOR_FREE(&scratch->split_addresses);
        VECTOR_FREE(&scratch->anchors);
        VECTOR_FREE(&scratch->references);
        VECTOR_FREE(&scratch->successors);
        arena_free(&scratch->arena);
    }
    anchor_index_free(&signer->anchors);
    free((void *)signer->sketch_states);
    free(signer);
}

static void note_split_address(void *context, uint64_t from, uint64_t to, enum address_use use)
{
    struct signer_scratch *scratch = context;
    if (use != ADDRESS_UNLIKELY)
        VECTOR_PUSH(&scratch->split_addresses,
                    (struct split_address){from, to, use == ADDRESS_ACCESSED});
}

static void start_function(const struct binary *binary, const struct function *function,
                           struct signer_scratch *scratch)
{
    scratch->split_addresses.count = 0;
    for (unsigned part = 0; binary->arch->splits_addresses && part < part_count(function); part++) {
        const struct fragment *fragment = function_part(binary, function, part);
        binary->arch->find_addresses(
            (struct code){fragment->bytes, fragment->address, fragment->size}, NULL,
            note_split_address, scratch);
    }
    VECTOR_SORT_BY_KEY(&scratch->split_addresses);
}

static bool is_absolute_address(const struct image *image, uint64_t number)
{
    return !image_is_relocatable(image) && number - image->start < image->end - image->start;
}

/* Takes addresses out of the tokens, and returns what they lead to. */
static struct referent remove_addresses(const struct signer *signer,
                                        const struct signer_scratch *scratch, uint64_t at,
                                        const struct insn *insn, struct insn_tokens *tokens)
{
    const struct image *image = &signer->binary->image;
    struct referent referent = {0, NO_INDEX};
    if (insn_is_direct(insn))
        return insn->kind == INSN_BRANCH && insn->size <= 2
                   ? referent
                   : find_referent(&signer->anchors, insn->target, false);
    if (signer->binary->arch->splits_addresses) {
        const struct split_address *items = scratch->split_addresses.items;
        size_t count = scratch->split_addresses.count, i = COUNT_BELOW(items, count, at);
        if (i == count || items[i].from != at)
            return referent;
        tokens->immediate = tokens->displacement = 0;
        return find_referent(&signer->anchors, items[i].to, !items[i].is_accessed);
    }
    if (insn->reference >= REFERENCE_ADDRESS ||
        (insn->reference && is_absolute_address(image, insn->target))) {
        tokens->displacement = 0;
        referent =
            find_referent(&signer->anchors, insn->target, insn->reference == REFERENCE_ADDRESS);
    }
    if (insn->constant && is_absolute_address(image, insn->constant)) {
        tokens->immediate = 0;
        referent = find_referent(&signer->anchors, insn->constant, true);
    }
    return referent;
}

static void hash_decoded_insn(const struct signer *signer, const struct signer_scratch *scratch,
                              struct code code, struct hashed_insn *out)
{
    const struct arch *arch = signer->binary->arch;
    struct insn_tokens tokens;
    arch->tokenize(code, &out->insn, &tokens);
    out->referent = remove_addresses(signer, scratch, code.address, &out->insn, &tokens);
    uint64_t operands = tokens.immediate * 0x9e3779b97f4a7c15 + out->referent.anchor +
                        (tokens.uses_stack ? 0 : tokens.displacement * 0xc2b2ae3d27d4eb4f);
    out->operation = tokens.operation;
    out->token = mix_bits(operands + ((uint64_t)tokens.operation << 32));
    out->exact = out->token + ((uint64_t)tokens.registers << 20) + tokens.displacement;
    out->only_moves = tokens.only_moves;
}

static void hash_insn(const struct signer *signer, const struct signer_scratch *scratch,
                      struct code code, struct hashed_insn *out)
{
    signer->binary->arch->decode(code, &out->insn);
    hash_decoded_insn(signer, scratch, code, out);
}

static uint64_t chain(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * 0x9fb21c651e98df25;
    return hash ^ hash >> 29;
}

static void make_sketch(struct signer *signer, unsigned worker, uint32_t index,
                        uint8_t sketch[SKETCH_SIZE])
{
    const struct binary *binary = signer->binary;
    const struct function *function = &binary->functions.items[index];
    uint32_t smallest[SKETCH_SIZE];
    memset(smallest, 0xff, sizeof smallest);
    start_function(binary, function, &signer->scratch[worker]);
    for (unsigned part = 0; function->reason != REASON_PLT && part < part_count(function); part++) {
        const struct fragment *fragment = function_part(binary, function, part);
        struct code code = code_at(binary, fragment->address);
        for (struct hashed_insn h; code.size && code.address < fragment->address + fragment->size;
             code = code_from(code, h.insn.size)) {
            hash_insn(signer, &signer->scratch[worker], code, &h);
            uint32_t *bin = &smallest[h.token % SKETCH_SIZE];
            if (!h.only_moves && !insn_is_padding(&h.insn))
                *bin = MINIMUM(*bin, (uint32_t)(h.token >> 32));
        }
    }
    for (unsigned i = 0; i < SKETCH_SIZE; i++)
        sketch[i] = smallest[i] == UINT32_MAX ? 0 : (uint8_t)(smallest[i] % 255 + 1);
}

const uint8_t *sketch_on_demand(struct signer *signer, unsigned worker, uint32_t function,
                                struct function_details *details)
{
    if (signer->sketch_states[function] == SKETCH_STORED)
        return details->sketch;
    uint8_t *sketch = signer->scratch[worker].sketch, missing = SKETCH_MISSING;
    make_sketch(signer, worker, function, sketch);
    if (atomic_compare_exchange_strong(&signer->sketch_states[function], &missing,
                                       SKETCH_BEING_STORED)) {
        memcpy(details->sketch, sketch, SKETCH_SIZE);
        signer->sketch_states[function] = SKETCH_STORED;
    }
    return sketch;
}

static struct function_details *keep_details(struct signer_scratch *scratch)
{
    struct function_details *details = ARENA_ARRAY(&scratch->arena, struct function_details, 1);
    sort_unique(&scratch->anchors);
    details->anchor_count = (uint32_t)scratch->anchors.count;
    details->anchors = ARENA_ARRAY(&scratch->arena, uint32_t, details->anchor_count);
    for (uint32_t i = 0; i < details->anchor_count; i++)
        details->anchors[i] = (uint32_t)scratch->anchors.items[i];
    details->reference_count = (uint32_t)scratch->references.count;
    details->references = ARENA_COPY_VECTOR(&scratch->arena, &scratch->references);
    return details;
}

struct function_signing {
    struct signer *signer;
    const bool *is_detailed;
    struct signatures *signatures;
};

/* A linear sweep needs no graph. Data among the code only makes the hash less stable. This runs
 * over the whole binary, so instructions that hold no address are hashed as bytes where they can
 * be. */
static uint64_t sweep_fragment(const struct signer *signer, struct signer_scratch *scratch,
                               const struct fragment *fragment, uint64_t hash)
{
    enum { LOOKAHEAD = 14 }; /* the decoder is faster where it may look past the instruction */
    const struct binary *binary = signer->binary;
    struct code code = code_at(binary, fragment->address);
    uint64_t end = fragment->address + MINIMUM(fragment->size, code.size);
    code.size = MINIMUM(code.size, (size_t)fragment->size + LOOKAHEAD);
    for (struct hashed_insn h; code.address < end; code = code_from(code, h.insn.size)) {
        size_t plain = binary->arch->skip_plain
                           ? binary->arch->skip_plain(code, !image_is_relocatable(&binary->image))
                           : 0;
        if (plain > 0)
            hash = chain(hash, hash_bytes(code.bytes, plain));
        code = code_from(code, plain);
        if (code.address >= end)
            break;
        binary->arch->decode(code, &h.insn);
        if (insn_is_padding(&h.insn))
            continue;
        if (insn_is_direct(&h.insn) && h.insn.target - fragment->address < fragment->size) {
            hash = chain(hash, (uint64_t)h.insn.kind << 16 | h.insn.condition);
            continue;
        }
        hash_decoded_insn(signer, scratch, code, &h);
        hash = chain(hash, h.exact + (h.insn.condition & 1U));
        if (h.referent.anchor)
            VECTOR_PUSH(&scratch->anchors, h.referent.anchor);
        if (h.referent.function != NO_INDEX && h.referent.function != fragment->function)
            VECTOR_PUSH(&scratch->references, h.referent.function);
    }
    return hash;
}

static void sign_function(void *context, size_t index, unsigned worker)
{
    const struct function_signing *job = context;
    const struct binary *binary = job->signer->binary;
    const struct function *function = &binary->functions.items[index];
    struct signer_scratch *scratch = &job->signer->scratch[worker];
    scratch->anchors.count = scratch->references.count = 0;
    start_function(binary, function, scratch);
    uint64_t hash = 0;
    for (unsigned part = 0; function->reason != REASON_PLT && part < part_count(function); part++)
        hash = sweep_fragment(job->signer, scratch, function_part(binary, function, part), hash);
    const struct fragment *first = function_part(binary, function, 0);
    struct function_details *details =
        !job->is_detailed || job->is_detailed[index] ? keep_details(scratch) : NULL;
    job->signatures->functions.items[index] = (struct function_signature){
        first->address, first->size, first->name ? hash_name(first->name) : 0,
        (uint32_t)mix_bits(hash), details};
    if (details && job->is_detailed)
        make_sketch(job->signer, worker, (uint32_t)index, details->sketch);
}

static void take_arenas(struct signer *signer, struct signatures *signatures)
{
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        arena_adopt(&signatures->arena, &signer->scratch[i].arena);
}

void sign_functions(struct signer *signer, const bool *is_detailed, struct signatures *signatures)
{
    signatures->elf_machine = signer->binary->arch->elf_machine;
    VECTOR_RESET(&signatures->functions, signer->binary->functions.count);
    parallel_for(signatures->functions.count, 64, sign_function,
                 &(struct function_signing){signer, is_detailed, signatures});
    take_arenas(signer, signatures);
}

static enum signature_exit exit_of(const struct block *block)
{
    static const uint8_t EXITS[] = {
        [EXIT_FALL] = SIGNATURE_GOES_ON,
        [EXIT_JUMP] = SIGNATURE_GOES_ON,
        [EXIT_BRANCH] = SIGNATURE_BRANCHES,
        [EXIT_CALL] = SIGNATURE_CALLS,
        [EXIT_INDIRECT_CALL] = SIGNATURE_CALLS_INDIRECTLY,
        [EXIT_SYSTEM_CALL] = SIGNATURE_CALLS,
        [EXIT_TRAP] = SIGNATURE_ENDS,
        [EXIT_TABLE] = SIGNATURE_JUMPS_INDIRECTLY,
        [EXIT_INDIRECT_JUMP] = SIGNATURE_JUMPS_INDIRECTLY,
        [EXIT_RETURN] = SIGNATURE_ENDS,
    };
    return EXITS[block->exit];
}

static struct block_signature sign_block(const struct signer *signer,
                                         const struct signer_scratch *scratch,
                                         const struct block *block)
{
    struct block_signature out = {
        .address = block->address,
        .size = block->size,
        .callee = NO_INDEX,
        .insn_count = block->insn_count,
        .last_size = block->last_size,
        .exit = (uint8_t)exit_of(block),
        .is_empty = block->exit == EXIT_FALL || block->exit == EXIT_JUMP,
        .jumps = block_jumps(block),
    };
    uint64_t exact = 0, loose = 0, anchors = 0;
    struct code code = code_at(signer->binary, block->address);
    for (struct hashed_insn h; code.size && code.address < block_end(block);
         code = code_from(code, h.insn.size)) {
        hash_insn(signer, scratch, code, &h);
        if (h.insn.kind == INSN_NOP || (h.insn.kind == INSN_JUMP && block->taken != NO_BLOCK))
            continue;
        out.is_empty = false;
        exact = chain(exact, h.exact);
        anchors += h.referent.anchor;
        if (!h.only_moves) {
            loose += mix_bits(h.operation);
            out.tokens |= 1U << h.token % 32;
        }
        if (h.insn.kind >= INSN_JUMP && block->taken == NO_BLOCK)
            out.callee = h.referent.function;
        out.is_inverted = h.insn.condition & 1;
    }
    out.exact = (uint16_t)mix_bits(exact);
    out.loose = (uint16_t)mix_bits(loose);
    out.anchor = anchors ? (uint16_t)mix_bits(anchors) ?: 1 : 0;
    return out;
}

static uint32_t past_empty_blocks(const struct cfg *cfg, const struct block_signature *blocks,
                                  uint32_t index)
{
    enum { LONGEST_CHAIN = 8 };
    for (unsigned i = 0; i < LONGEST_CHAIN && index != NO_BLOCK && blocks[index].is_empty; i++)
        index = blocks[index].jumps ? cfg->blocks[index].taken : cfg->blocks[index].next;
    return index;
}

void sign_blocks(struct signer *signer, unsigned worker, const struct cfg *cfg,
                 struct function_details *details, struct arena *arena)
{
    struct signer_scratch *scratch = &signer->scratch[worker];
    struct block_signature *blocks = ARENA_ARRAY(arena, struct block_signature, cfg->block_count);
    start_function(signer->binary, cfg->function, scratch);
    for (uint32_t i = 0; i < cfg->block_count; i++)
        blocks[i] = sign_block(signer, scratch, &cfg->blocks[i]);
    u32_vector *successors = &scratch->successors;
    successors->count = 0;
    /* Only the first jump through a table lists its targets, or they could multiply. */
    bool *is_listed = ALLOCATE(bool, cfg->table_count);
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        blocks[i].first_successor = (uint32_t)successors->count;
        if (blocks[i].exit != SIGNATURE_JUMPS_INDIRECTLY) {
            VECTOR_PUSH(successors, block->next);
            VECTOR_PUSH(successors, block->taken);
        } else if (block->exit == EXIT_TABLE && !is_listed[cfg->table_sites[block->taken].table]) {
            const struct jump_table *table = block_table(cfg, block);
            VECTOR_APPEND(successors, table->blocks, table->block_count);
            is_listed[cfg->table_sites[block->taken].table] = true;
        }
        blocks[i].successor_count = (uint32_t)successors->count - blocks[i].first_successor;
    }
    free(is_listed);
    for (size_t i = 0; i < successors->count; i++)
        successors->items[i] = past_empty_blocks(cfg, blocks, successors->items[i]);
    details->blocks = blocks;
    details->block_count = cfg->block_count;
    details->successors = ARENA_COPY_VECTOR(arena, successors);
    details->successor_count = (uint32_t)successors->count;
}

struct block_signing {
    struct signer *signer;
    const struct cfgs *cfgs;
    struct signatures *signatures;
};

static void sign_graph(void *context, size_t index, unsigned worker)
{
    const struct block_signing *job = context;
    uint32_t function = job->cfgs->functions.items[index];
    sign_blocks(job->signer, worker, job->cfgs->of_function[function],
                job->signatures->functions.items[function].details,
                &job->signer->scratch[worker].arena);
}

void sign_profile(const struct binary *binary, struct edge_profile *profile)
{
    struct profiled_functions profiled = {0};
    find_profiled_functions(binary, profile, &profiled);
    bool *is_detailed = ALLOCATE(bool, binary->functions.count);
    u32_vector counted = {0};
    for (size_t i = 0; i < profiled.functions.count; i++) {
        uint32_t index = profiled.functions.items[i];
        const struct function *function = &binary->functions.items[index];
        is_detailed[index] = function->reason != REASON_PLT;
        if (!function->reason && (!edge_profile_lists_every_edge(profile) ||
                                  was_instrumented(binary, profile, function)))
            VECTOR_PUSH(&counted, index);
    }
    struct signer *signer = signer_new(binary);
    struct cfgs cfgs;
    signatures_free(&profile->signatures);
    sign_functions(signer, is_detailed, &profile->signatures);
    build_bare_cfgs(&cfgs, binary, &counted, profile);
    parallel_for(cfgs.functions.count, 32, sign_graph,
                 &(struct block_signing){signer, &cfgs, &profile->signatures});
    take_arenas(signer, &profile->signatures);
    cfgs_free(&cfgs);
    signer_free(signer);
    VECTOR_FREE(&counted);
    VECTOR_FREE(&profiled.functions);
    VECTOR_FREE(&profiled.entries);
    free(is_detailed);
}
