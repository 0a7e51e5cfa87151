/* Decides where a jump to a copy is written over the original code: at entries, and at
 * address-taken blocks. Nothing may refer to a byte that the jump covers, except to the first. The
 * references of decoded code are known. All other code is scanned at every byte, and is decoded
 * only where the scan finds a reference that would be in the way. */
#include "base/sort.h"
#include "rewrite/load/scan.h"
#include "rewrite/passes/passes.h"

enum { LONGEST_INSN = 15 };

struct site {
    struct patch patch;
    uint64_t start; /* of the block, which may have a marker before the patch */
    bool is_function_start;
};

struct candidate {
    uint64_t from, to;
};

struct planner {
    struct plan *plan;
    const struct binary *binary;
    uint8_t long_size, short_size;
    uint64_t short_reach;
    VECTOR(struct site) sites;
    struct bitmap wanted;            /* the bytes that the sites would cover */
    struct decoded_references found; /* in code that has no graph */
    VECTOR(struct candidate) candidates[WORKER_LIMIT];
};

static bool is_referred_to(const struct planner *p, uint64_t start, uint64_t end)
{
    return bitmap_any(&p->plan->cfgs->references.referenced, start, end) ||
           bitmap_any(&p->found.referenced, start, end) ||
           bitmap_any(&p->binary->referenced, start, end) ||
           bitmap_any(&p->binary->pointed_to, start, end);
}

/* Up to the end of the section that holds it. */
static struct code section_code_at(const struct binary *binary, uint64_t address)
{
    struct code code = code_at(binary, address);
    const struct fragment *fragment = &binary->fragments.items[0];
    uint32_t index = fragment_at(binary, address);
    if (index != NO_INDEX &&
        address + 2 * LONGEST_INSN < fragment[index].address + fragment[index].size)
        return code;
    const Elf64_Shdr *section = image_section_at(&binary->image, address);
    return code_before(code, section ? section->sh_addr + section->sh_size - address : 0);
}

static bool may_cover(const struct planner *p, const struct site *site, uint8_t size)
{
    const struct binary *binary = p->binary;
    const struct cfg *cfg = p->plan->functions[site->patch.function].cfg;
    uint64_t start = site->patch.address, end = start + size;
    if (is_referred_to(p, start + 1, end))
        return false;
    /* If anything refers to the byte behind a marker, a block must start there. It is always
     * copied. */
    if (start != site->start &&
        (is_referred_to(p, site->start + 1, start) ||
         (is_referred_to(p, start, start + 1) && block_at(cfg, start) == NO_BLOCK)))
        return false;
    uint32_t home = fragment_at(binary, site->start), last = fragment_at(binary, end - 1);
    const struct fragment *fragment = &binary->fragments.items[home];
    if ((last != home && last != NO_INDEX) ||
        (home + 1 < binary->fragments.count && fragment[1].address < end))
        return false;
    struct code code = section_code_at(binary, start);
    bool has_ended = false;
    for (struct insn insn; code.address < end; code = code_from(code, insn.size)) {
        if (code.size == 0)
            return false;
        binary->arch->decode(code, &insn);
        has_ended |= code.address >= fragment->address + fragment->size;
        if (has_ended ? !insn_is_padding(&insn) : code.address != start && cfg->is_opaque)
            return false;
        has_ended |=
            insn.kind == INSN_JUMP || insn.kind == INSN_INDIRECT_JUMP || insn.kind == INSN_RETURN;
    }
    return true;
}

static uint64_t gap_before(const struct planner *p, const struct site *site)
{
    uint32_t index = fragment_at(p->binary, site->start);
    if (index == 0 || !site->is_function_start || p->short_size == p->long_size)
        return site->start;
    const struct fragment *before = &p->binary->fragments.items[index - 1];
    uint64_t end = before->address + before->size;
    return site->start - end <= p->short_reach ? end : site->start;
}

/* Finds room for a long jump in the padding before a function. Code that runs through the padding
 * would have reached the function too. */
static uint64_t find_relay(const struct planner *p, const struct site *site, uint64_t claimed)
{
    uint64_t relay = 0;
    struct code gap = section_code_at(p->binary, gap_before(p, site));
    /* Bytes that something refers to may be data, even if they look like padding. */
    if (gap.size < site->start - gap.address || is_referred_to(p, gap.address, site->start))
        return 0;
    gap.size = site->start - gap.address;
    for (struct insn insn; gap.size > 0; gap = code_from(gap, insn.size)) {
        p->binary->arch->decode(gap, &insn);
        if (!insn_is_padding(&insn))
            return 0;
        if (!relay && gap.address >= claimed && gap.size >= p->long_size)
            relay = gap.address;
    }
    return relay;
}

/* Whether a jump of the copy goes to the original addresses of its address-taken blocks. */
static bool jumps_to_original_blocks(const struct planned_function *function)
{
    const struct cfg *cfg = function->cfg;
    for (uint32_t i = 0; i < cfg->block_count; i++)
        if (function->counts[i].count > 0 && cfg->blocks[i].exit != EXIT_INDIRECT_CALL &&
            block_profiles_target(cfg, &cfg->blocks[i]))
            return true;
    return false;
}

static void add_sites(struct planner *p, uint32_t index)
{
    const struct planned_function *function = &p->plan->functions[index];
    const struct cfg *cfg = function->cfg;
    visit_blocks(p->plan->cfgs, cfg);
    bool patches_labels = is_instrumenting(p->plan) || jumps_to_original_blocks(function);
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        bool is_known_code =
            function->counts && function->counts[i].count > 0 && p->plan->profile->is_complete;
        if (!(block->traits & (BLOCK_ENTRY | (patches_labels ? BLOCK_ADDRESS_TAKEN : 0))) ||
            ((block->traits & BLOCK_UNCERTAIN) && !is_known_code))
            continue;
        struct insn marker = {0};
        if (block->traits & (BLOCK_HAS_MARKER | BLOCK_SIGNS))
            p->binary->arch->decode(block_code(cfg, block), &marker);
        struct patch patch = {block->address + marker.size, 0, index, i,
                              .is_distant = is_too_distant_to_patch(p->binary, block->address)};
        patch.size = (uint8_t)p->binary->arch->op_size(
            &(struct op){.kind = OP_JUMP, .form = patch_form(p->binary->arch, &patch)});
        VECTOR_PUSH(&p->sites, (struct site){patch, block->address, i == 0});
    }
}

static void note_candidate(void *context, uint64_t from, uint64_t to, unsigned worker)
{
    struct planner *p = context;
    if (bitmap_test(&p->wanted, to))
        VECTOR_PUSH(&p->candidates[worker], (struct candidate){from, to});
}

/* Decodes the functions in which the scan found something. What it found elsewhere counts as real.
 */
static void settle_candidates(struct planner *p)
{
    const struct binary *binary = p->binary;
    bool *is_listed = ALLOCATE(bool, binary->functions.count);
    u32_vector suspects = {0};
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        for (size_t i = 0; i < p->candidates[worker].count; i++) {
            const struct function *function =
                function_at(binary, p->candidates[worker].items[i].from);
            if (function && !cfg_of(p->plan->cfgs, function) &&
                !is_listed[function_index(binary, function)]) {
                is_listed[function_index(binary, function)] = true;
                VECTOR_PUSH(&suspects, function_index(binary, function));
            }
        }
    }
    collect_references(p->plan->cfgs, &suspects, &p->found);
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        for (size_t i = 0; i < p->candidates[worker].count; i++)
            if (!bitmap_test(&p->found.decoded, p->candidates[worker].items[i].from))
                bitmap_set(&p->found.referenced, p->candidates[worker].items[i].to);
        VECTOR_FREE(&p->candidates[worker]);
    }
    VECTOR_FREE(&suspects);
    free(is_listed);
}

static void choose_patches(struct planner *p)
{
    uint64_t claimed = 0;
    for (size_t i = 0; i < p->sites.count; i++) {
        struct site *site = &p->sites.items[i];
        if (site->start < claimed)
            continue;
        if (!may_cover(p, site, site->patch.size)) {
            site->patch.size = p->short_size;
            if (!may_cover(p, site, p->short_size) ||
                (site->patch.relay = find_relay(p, site, claimed)) == 0)
                continue;
        }
        claimed = site->patch.address + site->patch.size;
        VECTOR_PUSH(&p->plan->patches, site->patch);
    }
}

/* A copy cannot go back to a block that a patch covers, so those blocks are always copied. */
static void require_covered_blocks(struct plan *plan)
{
    for (size_t i = 0; i < plan->patches.count; i++) {
        const struct patch *patch = &plan->patches.items[i];
        const struct planned_function *patched = &plan->functions[patch->function];
        const struct cfg *cfg = patched->cfg;
        if (i == 0 || patch[-1].function != patch->function)
            visit_blocks(plan->cfgs, cfg);
        uint64_t start = cfg->blocks[patch->block].address,
                 size = patch->address + patch->size - start;
        for (uint32_t k = patch->block;
             k < cfg->block_count && cfg->blocks[k].address - start < size; k++)
            representative(plan, patched)->blocks[k].extent = EXTENT_EXECUTED;
    }
}

void plan_patches(struct plan *plan)
{
    enum { SHORT_REACH = 100 };
    const struct binary *binary = plan->binary;
    struct planner *p = ALLOCATE(struct planner, 1);
    p->plan = plan;
    p->binary = binary;
    p->found = decoded_references_make(&binary->image);
    p->long_size = (uint8_t)binary->arch->op_size(
        &(struct op){.kind = OP_JUMP, .form = binary->arch->outward_form});
    p->short_size = (uint8_t)binary->arch->op_size(&(struct op){.kind = OP_JUMP});
    p->short_reach = SHORT_REACH;
    for (size_t i = 0; i < plan->members.count; i++)
        if (representative(plan, &plan->functions[plan->members.items[i]])->extent != EXTENT_NONE)
            add_sites(p, plan->members.items[i]);
    VECTOR_SORT_BY_KEY(&p->sites);

    p->wanted = bitmap_make_sparse(binary->image.code_start, binary->image.code_end);
    for (size_t i = 0; i < p->sites.count; i++) {
        const struct site *site = &p->sites.items[i];
        bitmap_set_range(&p->wanted, site->start + 1, site->patch.address + site->patch.size);
        bitmap_set_range(&p->wanted, gap_before(p, site), site->start);
    }
    scan_code(binary, &plan->cfgs->references.decoded, binary->image.code_start,
              binary->image.code_end, note_candidate, p);
    bitmap_free(&p->wanted);
    settle_candidates(p);
    choose_patches(p);
    require_covered_blocks(plan);

    decoded_references_free(&p->found);
    VECTOR_FREE(&p->sites);
    free(p);
}
