/* Where a jump to a copy may be written over the original. Nothing may refer to a byte that it
 * covers, but for the first. Decoded code says what it refers to. All other code is scanned at
 * every byte, and decoded only where the scan finds something that would be in the way. */
#include "base/sort.h"
#include "rewrite/rewrite.h"
#include "rewrite/scan.h"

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
    struct rewrite *rw;
    struct program *program;
    uint8_t long_size, short_size;
    uint64_t short_reach;
    VECTOR(struct site) sites;
    struct bitmap wanted;

    VECTOR(struct candidate) candidates[WORKER_LIMIT];
};

static bool is_referred_to(const struct program *program, uint64_t start, uint64_t end)
{
    return bitmap_any(&program->referenced, start, end) ||
           bitmap_any(&program->pointed_to, start, end);
}

/* Up to the end of the section that holds it. */
static struct code section_code_at(const struct program *program, uint64_t address)
{
    struct code code = program_code_at(program, address);
    const struct fragment *fragment = &program->fragments.items[0];
    uint32_t index = fragment_at(program, address);
    if (index != NO_INDEX &&
        address + 2 * LONGEST_INSN < fragment[index].address + fragment[index].size)
        return code;
    const Elf64_Shdr *section = image_section_at(&program->image, address);
    return code_before(code, section ? section->sh_addr + section->sh_size - address : 0);
}

static bool may_cover(const struct planner *p, const struct site *site, uint8_t size)
{
    const struct program *program = p->program;
    const struct function *function = &program->functions.items[site->patch.function];
    uint64_t start = site->patch.address, end = start + size;
    if (is_referred_to(program, start + 1, end))
        return false;
    /* Every way back to the byte after a marker must be a block, which is then always copied. */
    if (start != site->start && (is_referred_to(program, site->start + 1, start) ||
                                 (is_referred_to(program, start, start + 1) &&
                                  block_at(function->graph, start) == NO_BLOCK)))
        return false;
    uint32_t home = fragment_at(program, site->start), last = fragment_at(program, end - 1);
    const struct fragment *fragment = &program->fragments.items[home];
    if ((last != home && last != NO_INDEX) ||
        (home + 1 < program->fragments.count && fragment[1].address < end))
        return false;
    struct code code = section_code_at(program, start);
    bool has_ended = false;
    for (struct insn insn; code.address < end; code = code_from(code, insn.size)) {
        if (code.size == 0)
            return false;
        program->arch->decode(code, &insn);
        has_ended |= code.address >= fragment->address + fragment->size;
        if (has_ended ? !insn_is_padding(&insn)
                      : code.address != start && function->graph->is_opaque)
            return false;
        has_ended |=
            insn.kind == INSN_JUMP || insn.kind == INSN_INDIRECT_JUMP || insn.kind == INSN_RETURN;
    }
    return true;
}

static uint64_t gap_before(const struct planner *p, const struct site *site)
{
    uint32_t index = fragment_at(p->program, site->start);
    if (index == 0 || !site->is_function_start || p->short_size == p->long_size)
        return site->start;
    const struct fragment *before = &p->program->fragments.items[index - 1];
    uint64_t end = before->address + before->size;
    return site->start - end <= p->short_reach ? end : site->start;
}

/* A jump in the padding before a function does what running through that padding would have. */
static uint64_t find_relay(const struct planner *p, const struct site *site, uint64_t claimed)
{
    uint64_t relay = 0;
    struct code gap = section_code_at(p->program, gap_before(p, site));
    /* What something refers to may be data, however much it looks like padding. */
    if (gap.size < site->start - gap.address ||
        is_referred_to(p->program, gap.address, site->start))
        return 0;
    gap.size = site->start - gap.address;
    for (struct insn insn; gap.size > 0; gap = code_from(gap, insn.size)) {
        p->program->arch->decode(gap, &insn);
        if (!insn_is_padding(&insn))
            return 0;
        if (!relay && gap.address >= claimed && gap.size >= p->long_size)
            relay = gap.address;
    }
    return relay;
}

uint8_t patch_form(const struct rewrite *rw, const struct patch *patch)
{
    const struct arch *arch = rw->program.arch;
    return patch->is_distant ? arch->short_reach->saving_form : arch->outward_form;
}

static void add_sites(struct planner *p, uint32_t index, bool patches_labels)
{
    const struct function *function = &p->program->functions.items[index];
    const struct graph *graph = function->graph;
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct block *block = &graph->blocks[i];
        bool has_run =
            function->flow && function->flow[i].count > 0 && p->program->profile->is_complete;
        if (!(block->traits & (BLOCK_ENTRY | (patches_labels ? BLOCK_LABEL : 0))) ||
            ((block->traits & BLOCK_UNCERTAIN) && !has_run))
            continue;
        struct insn marker = {0};
        if (block->traits & (BLOCK_HAS_MARKER | BLOCK_SIGNS))
            p->program->arch->decode(block_code(p->program, function, block), &marker);
        struct patch patch = {block->address + marker.size, 0, index, i,
                              .is_distant = is_too_distant_to_patch(p->rw, block->address)};
        patch.size = (uint8_t)p->program->arch->op_size(
            &(struct op){.kind = OP_JUMP, .form = patch_form(p->rw, &patch)});
        VECTOR_PUSH(&p->sites, (struct site){patch, block->address, i == 0});
    }
}

static void note_candidate(void *context, uint64_t from, uint64_t to, unsigned worker)
{
    struct planner *p = context;
    if (bitmap_test(&p->wanted, to))
        VECTOR_PUSH(&p->candidates[worker], (struct candidate){from, to});
}

static void settle_candidates(struct planner *p)
{
    struct program *program = p->program;
    bool *is_listed = ALLOCATE(bool, program->functions.count);
    u32_vector suspects = {0};
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        for (size_t i = 0; i < p->candidates[worker].count; i++) {
            const struct function *function =
                function_at(program, p->candidates[worker].items[i].from);
            if (function && !function->graph && !is_listed[function - program->functions.items]) {
                is_listed[function - program->functions.items] = true;
                VECTOR_PUSH(&suspects, (uint32_t)(function - program->functions.items));
            }
        }
    }
    collect_references(program, &suspects);
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        for (size_t i = 0; i < p->candidates[worker].count; i++)
            if (!bitmap_test(&program->decoded, p->candidates[worker].items[i].from))
                bitmap_set(&program->referenced, p->candidates[worker].items[i].to);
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
        VECTOR_PUSH(&p->rw->patches, site->patch);
    }
}

void plan_patches(struct rewrite *rw, const u32_vector *functions, const bool *patches_labels)
{
    enum { SHORT_REACH = 100 };
    struct program *program = &rw->program;
    struct planner *p = ALLOCATE(struct planner, 1);
    p->rw = rw;
    p->program = program;
    p->long_size = (uint8_t)program->arch->op_size(
        &(struct op){.kind = OP_JUMP, .form = program->arch->outward_form});
    p->short_size = (uint8_t)program->arch->op_size(&(struct op){.kind = OP_JUMP});
    p->short_reach = SHORT_REACH;
    for (size_t i = 0; i < functions->count; i++)
        add_sites(p, functions->items[i], patches_labels[i]);
    VECTOR_SORT_BY_KEY(&p->sites);

    p->wanted = bitmap_make(program->image.code_start, program->image.code_end);
    for (size_t i = 0; i < p->sites.count; i++) {
        const struct site *site = &p->sites.items[i];
        bitmap_set_range(&p->wanted, site->start + 1, site->patch.address + site->patch.size);
        bitmap_set_range(&p->wanted, gap_before(p, site), site->start);
    }
    scan_code(program, &program->decoded, program->image.code_start, program->image.code_end,
              note_candidate, p);
    settle_candidates(p);
    choose_patches(p);

    bitmap_free(&p->wanted);
    VECTOR_FREE(&p->sites);

    free(p);
}

uint64_t patch_destination(const struct rewrite *rw, const struct patch *patch)
{
    struct function *function = &rw->program.functions.items[patch->function];
    const struct copy *copy = representative(&rw->program, function)->copy;
    const struct block *block = &function->graph->blocks[patch->block];
    if (block->traits & BLOCK_SIGNS) /* the original has signed already */
        return copy_address(copy, patch->block) + (patch->address - block->address);
    return copy_address(copy, patch->block) -
           (copy->checks_fork_on_entry && patch->block == 0 ? copy->offsets[0] : 0);
}
