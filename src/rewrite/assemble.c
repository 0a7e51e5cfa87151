/* Sizes, addresses and bytes for the pieces. Every branch starts in its shortest form and only ever
 * grows, so relaxation ends; encoding asks again whether each op reaches. */
#include "rewrite/assemble.h"

#include "elf/sections.h"
#include "rewrite/annotate.h"

#include <inttypes.h>

enum { RELAXATION_LIMIT = 12, SECTION_ALIGNMENT = 64 };

struct worker {
    struct lowering lowering;
    struct annotator annotator;
};

struct assembly {
    struct rewrite *rw;
    uint8_t *code;
    _Atomic uint64_t unreachable; /* the origin of an op that does not reach, or 0 */
    struct worker workers[WORKER_LIMIT];
};

static uint32_t size_at(const struct arch *arch, const struct op *op, uint32_t offset)
{
    if (op->kind == OP_COPY)
        return op->size;
    if (op->kind != OP_ALIGN)
        return arch->op_size(op);
    uint32_t padding = (uint32_t)align_up(offset, op->value) - offset;
    return padding <= op->size ? padding : 0;
}

/* With `keeps_sizes`, only what can have changed is asked for its size. */
static void assign_offsets(struct lowering *l, bool keeps_sizes)
{
    const struct arch *arch = l->rw->program.arch;
    uint32_t offset = 0;
    for (size_t i = 0; i < l->ops.count; i++) {
        struct op *op = &l->ops.items[i];
        bool is_settled = keeps_sizes && op->label == NO_INDEX && op->kind != OP_ALIGN;
        uint32_t size = is_settled ? op_length(op) : size_at(arch, op, offset);
        op->offset = offset;
        offset += size;
    }
    l->ops.items[l->ops.count].offset = offset;
}

static void resolve_label(const struct lowering *l, struct op *op)
{
    if (op->label != NO_INDEX)
        op->target = l->piece->address + label_offset(l, op->label);
}

/* A chain of branches that push each other out of reach could take a pass each, so after a few
 * passes all that can grow does. */
static bool widen_short_ops(struct lowering *l, bool widens_all)
{
    const struct arch *arch = l->rw->program.arch;
    bool grew = false;
    for (size_t i = 0; i < l->ops.count; i++) {
        struct op *op = &l->ops.items[i];
        if (op->label == NO_INDEX)
            continue;
        resolve_label(l, op);
        if (widens_all || !arch->op_reaches(op, l->piece->address + op->offset))
            grew |= arch->widen(op);
    }
    return grew;
}

/* The jumps that the profiled runs would take on top of those that the branch stands for. */
static uint64_t count_detours(const struct lowering *l, const struct op *op)
{
    const struct function *function = l->piece->function;
    if (op->kind != OP_BRANCH || op->return_to || !l->rw->program.arch->short_reach ||
        !function->flow)
        return 0;
    bool is_to_stub = op->label >= l->graph->block_count;
    if (!is_to_stub && op->form == 0)
        return 0;
    const struct flow *flow = &function->flow[block_holding(l->graph, op->origin)];
    uint64_t taken = op->options & OPTION_INVERTED ? flow->next : flow->taken;
    return (is_to_stub ? taken : 0) + (op->form ? flow->next + flow->taken - taken : 0);
}

static void note_sensitive_ops(const struct lowering *l, struct piece *piece, struct arena *arena)
{
    const struct arch *arch = l->rw->program.arch;
    if (!arch->avoids_page_end)
        return;
    for (size_t i = 0; i < l->ops.count; i++)
        piece->sensitive_count += arch->avoids_page_end(&l->ops.items[i]);
    uint32_t *next = piece->sensitive_offsets =
        ARENA_ARRAY(arena, uint32_t, piece->sensitive_count);
    for (size_t i = 0; i < l->ops.count; i++)
        if (arch->avoids_page_end(&l->ops.items[i]))
            *next++ = l->ops.items[i].offset;
}

static void measure_piece(void *context, size_t index, unsigned worker)
{
    struct assembly *a = context;
    struct piece *piece = a->rw->pieces.items[index];
    struct lowering *l = &a->workers[worker].lowering;
    lower_piece(l, a->rw, piece, false);
    assign_offsets(l, false);
    for (unsigned pass = 0; widen_short_ops(l, pass >= RELAXATION_LIMIT); pass++)
        assign_offsets(l, true);

    piece->size = l->ops.items[l->ops.count].offset;
    piece->exit_stubs = (uint32_t)l->exit_labels.count;
    note_sensitive_ops(l, piece, &a->rw->program.arenas[worker]);
    piece->forms = ARENA_ARRAY(&a->rw->program.arenas[worker], uint8_t, l->ops.count);
    for (size_t i = 0; i < l->ops.count; i++) {
        piece->forms[i] = l->ops.items[i].form;
        piece->detours += count_detours(l, &l->ops.items[i]);
        if (l->ops.items[i].kind == OP_ALIGN)
            piece->alignment = (uint16_t)MAXIMUM(piece->alignment, l->ops.items[i].value);
    }
    for (uint32_t i = 0; i < piece->placement_count; i++)
        piece->function->copy->offsets[piece->placements[i].block] =
            label_offset(l, piece->placements[i].block);
    for (size_t i = 0; i < l->stubs.count; i++)
        if (l->stubs.items[i].offset)
            *l->stubs.items[i].offset = label_offset(l, l->graph->block_count + (uint32_t)i);
}

void lower_placed_piece(struct lowering *l, const struct rewrite *rw, const struct piece *piece)
{
    lower_piece(l, rw, piece, true);
    for (size_t i = 0; i < l->ops.count; i++)
        l->ops.items[i].form = piece->forms[i];
    assign_offsets(l, false);
}

static bool bring_in_reach(const struct rewrite *rw, struct op *op, uint64_t address)
{
    if (rw->program.arch->op_reaches(op, address))
        return true;
    op->target = stub_for_op(rw, op, address);
    return op->target && rw->program.arch->op_reaches(op, address);
}

static void emit_piece(void *context, size_t index, unsigned worker)
{
    struct assembly *a = context;
    const struct arch *arch = a->rw->program.arch;
    struct piece *piece = a->rw->pieces.items[index];
    struct lowering *l = &a->workers[worker].lowering;
    lower_placed_piece(l, a->rw, piece);

    uint8_t *code = a->code + (piece->address - a->rw->code_start);
    for (size_t i = 0; i < l->ops.count; i++) {
        struct op *op = &l->ops.items[i];
        resolve_label(l, op);
        if (op->kind == OP_COPY)
            memcpy(code + op->offset, op->code, op->size);
        else if (op->kind == OP_ALIGN)
            arch->fill_with_nops(code + op->offset, op_length(op));
        else if (bring_in_reach(a->rw, op, piece->address + op->offset))
            arch->encode(op, piece->address + op->offset, code + op->offset);
        else
            a->unreachable = op->origin;
    }
    uint64_t next =
        index + 1 < a->rw->pieces.count ? a->rw->pieces.items[index + 1]->address : a->rw->code_end;
    memset(code + piece->size, arch->padding_byte, next - piece->address - piece->size);
    annotate_piece(&a->workers[worker].annotator, l, piece, &a->rw->program.arenas[worker]);
}

static uint64_t for_each_piece(struct rewrite *rw, parallel_body *body, uint8_t *code)
{
    struct assembly *a = ALLOCATE(struct assembly, 1);
    a->rw = rw;
    a->code = code;
    parallel_for(rw->pieces.count, 32, body, a);
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        lowering_free(&a->workers[i].lowering);
        annotator_free(&a->workers[i].annotator);
    }
    uint64_t unreachable = a->unreachable;
    free(a);
    return unreachable;
}

void measure_pieces(struct rewrite *rw)
{
    for (size_t i = 0; i < rw->program.functions.count; i++) {
        struct copy *copy = rw->program.functions.items[i].copy;
        for (uint32_t k = 0; copy && k < copy->piece_count; k++)
            VECTOR_PUSH(&rw->pieces, &copy->pieces[k]);
    }
    for_each_piece(rw, measure_piece, NULL);
}

static bool suits(const struct piece *piece, uint64_t address)
{
    for (uint32_t i = 0; i < piece->sensitive_count; i++)
        if ((address + piece->sensitive_offsets[i] + PAGE_END_SIZE) % SMALL_PAGE_SIZE <
            PAGE_END_SIZE)
            return false;
    return true;
}

/* The first that suits it. None may, if it has thousands of sensitive ops. */
static uint64_t address_for(const struct piece *piece, uint64_t lowest, uint64_t alignment)
{
    lowest = align_up(lowest, alignment);
    for (uint64_t address = lowest; address < lowest + SMALL_PAGE_SIZE; address += alignment)
        if (suits(piece, address))
            return address;
    return lowest;
}

static void assign_addresses(struct rewrite *rw)
{
    uint64_t address = rw->code_start;
    for (size_t i = 0, next_island = 0; i < rw->pieces.count; i++) {
        if (next_island < rw->islands.count && rw->islands.items[next_island].first_piece == i) {
            struct island *island = &rw->islands.items[next_island++];
            island->address = address;
            address += island->capacity;
        }
        struct piece *piece = rw->pieces.items[i];
        piece->address = address_for(piece, address,
                                     MAXIMUM(piece->alignment, rw->program.arch->insn_alignment));
        address = piece->address + piece->size;
    }
    rw->code_end = align_up(address + 1, SECTION_ALIGNMENT);
}

bool place_pieces(struct rewrite *rw, struct error *err)
{
    if (!extension_begin(&rw->output, &rw->program.image, rw->program.arch->page_size,
                         rw->is_counting ? 3 : 2, err))
        return false;
    rw->code_start = extension_next_address(&rw->output, SHF_EXECINSTR, SECTION_ALIGNMENT);
    do
        assign_addresses(rw);
    while (!settle_islands(rw));
    extension_add(&rw->output, SECTION_CODE, SHF_EXECINSTR, SECTION_ALIGNMENT,
                  rw->code_end - rw->code_start);
    return true;
}

bool emit_pieces(struct rewrite *rw, struct error *err)
{
    uint64_t unreachable =
        for_each_piece(rw, emit_piece, extension_bytes(&rw->output, rw->code_start));
    if (!emit_islands(rw))
        return FAIL(err, rw->program.image.path, "copy less of it, with --only or --max-functions",
                    "its copies need more stubs than a jump can reach across");
    return !unreachable ||
           FAIL(err, rw->program.image.path, "leave that function out with --skip",
                "a copy of the instruction at 0x%" PRIx64 " cannot reach its target", unreachable);
}
