/* Divides the gaps into functions. A region, from one called address to the next, is cut wherever
 * control does not fall through, and jumps join the pieces again.
 *
 * Joining too much costs only speed, as an address inside a function pins it. Cutting too much
 * could take a label for a function. So a function with an indirect jump keeps all that the jump
 * might reach. */
#include "base/sort.h"
#include "rewrite/load/gaps.h"

enum { CHUNK_SIZE = 1 << 18, WORD = 8, LONGEST_TABLE = 1 << 16, ENTRIES_EXAMINED = 512 };

struct piece {
    uint64_t start, end;
    uint32_t first_transfer, first_address, first_jump;
    uint32_t entries_before; /* how many pieces up to this one have an entry */
    /* The last piece that a jump joins to this one, and the last with no entry in between. */
    uint32_t joined_to, closely_joined_to;
    bool has_entry, has_data;
    bool is_reached; /* by direct jumps from its function's start */
};

struct held_address {
    uint64_t from, to;
};

/* One worker's state. The last piece is a sentinel. */
struct region {
    struct gaps *gaps;
    const struct image *image;
    uint64_t start, end;
    VECTOR(struct piece) pieces;
    transfer_vector transfers;
    VECTOR(struct held_address) addresses;
    VECTOR(struct code) jumps; /* the straight-line code that ends with each indirect jump */
    bounds_vector found;
    transfer_vector *leaving;
};

/* The pieces from `first` to `last`, while more are joined to them. */
struct function_pieces {
    uint32_t first, last;
    uint32_t next_address, next_jump; /* those before them have been examined */
    bool has_data;
    /* What its indirect jumps do. One to a register may have computed its target in another block.
     */
    bool reads_table, reads_pointer_table, jumps_to_register, computes_target;
};

static void open_piece(struct region *r, uint64_t address)
{
    uint32_t index = (uint32_t)r->pieces.count;
    VECTOR_PUSH(&r->pieces, (struct piece){address, address, (uint32_t)r->transfers.count,
                                           (uint32_t)r->addresses.count, (uint32_t)r->jumps.count,
                                           .joined_to = index, .closely_joined_to = index});
}

/* A return address is no function's start, even if the program holds it. */
static bool starts_piece_after_call(const struct region *r, uint64_t address, uint64_t callee)
{
    const struct gaps *gaps = r->gaps;
    bool is_padded = address != VECTOR_LAST(&r->pieces).end;
    if (bitmap_test(&gaps->held, address))
        return is_padded || bitmap_test(&gaps->no_return, callee);
    return (is_padded || bitmap_test(&gaps->jumped_to, address)) &&
           bitmap_test(&gaps->no_return, callee);
}

static void cut_into_pieces(struct region *r)
{
    const struct gaps *gaps = r->gaps;
    const struct arch *arch = gaps->binary->arch;
    struct code code = code_at(gaps->binary, r->start), block = code;
    bool has_exited = true, follows_call = false;
    uint64_t callee = 0;
    r->pieces.count = r->transfers.count = r->addresses.count = r->jumps.count = 0;
    if (is_certain_start(gaps, r->start)) {
        open_piece(r, r->start);
        has_exited = false;
    }
    for (struct insn insn; code.address < r->end; code = code_from(code, insn.size)) {
        if (!has_exited && !follows_call && !VECTOR_LAST(&r->pieces).has_data)
            code = after_plain_run(gaps->binary, code, r->end);
        decode_with_zeros(arch, code, has_exited || follows_call, &insn);
        if (insn_is_padding(&insn) && (has_exited || (follows_call && insn.kind == INSN_NOP))) {
            has_exited |= insn.is_suspect;
            continue;
        }
        if (has_exited || (follows_call && starts_piece_after_call(r, code.address, callee))) {
            open_piece(r, code.address);
            block = code;
        }
        struct piece *piece = &VECTOR_LAST(&r->pieces);
        piece->end = MINIMUM(code.address + insn.size, r->end);
        piece->has_data |= suggests_data(r->image, &insn) || code.address + insn.size > r->end;
        struct transfer call = {.to = NO_INDEX};
        bool uses_got = insn.reference && find_call_through_got(gaps, code.address, &insn, &call);
        if (uses_got)
            VECTOR_PUSH(&r->transfers, call);
        else if (insn_is_direct(&insn))
            VECTOR_PUSH(&r->transfers, transfer_of(r->image, code.address, &insn));
        else if ((insn.reference || insn.constant) && !arch->splits_addresses)
            VECTOR_PUSH(&r->addresses,
                        (struct held_address){code.address, address_in(r->image, &insn)});
        if (insn.kind == INSN_INDIRECT_JUMP && !uses_got)
            VECTOR_PUSH(&r->jumps, code_before(block, code.address + insn.size - block.address));
        if (insn.kind >= INSN_JUMP)
            block = code_from(code, insn.size);
        has_exited = ends_flow(code, &insn);
        follows_call = is_call(&insn);
        callee = insn.kind == INSN_CALL ? insn.target : 0;
        /* Data ends where something is called, though that may seem to be inside an instruction. */
        uint64_t limit = MINIMUM(code.address + insn.size + 1, r->end);
        if (piece->has_data && bitmap_any(&gaps->called, code.address + 1, limit)) {
            piece->end = bitmap_find(&gaps->called, code.address + 1, limit, true);
            insn.size = (uint8_t)(piece->end - code.address);
            has_exited = true;
        }
    }
    if (!has_exited && !follows_call)
        VECTOR_LAST(&r->pieces).has_data = true;
    open_piece(r, r->end);
    r->pieces.count--;
}

static void note_address(void *context, uint64_t from, uint64_t to, enum address_use use)
{
    if (use != ADDRESS_UNLIKELY)
        VECTOR_PUSH(&((struct region *)context)->addresses, (struct held_address){from, to});
}

/* For an architecture that takes several instructions to make an address. */
static void pair_addresses(struct region *r)
{
    const struct binary *binary = r->gaps->binary;
    binary->arch->find_addresses(code_before(code_at(binary, r->start), r->end - r->start), NULL,
                                 note_address, r);
    for (size_t i = 0; i <= r->pieces.count; i++)
        r->pieces.items[i].first_address =
            (uint32_t)COUNT_BELOW(r->addresses.items, r->addresses.count, r->pieces.items[i].start);
}

static bool is_referenced(const struct region *r, const struct piece *piece)
{
    return piece->has_entry || bitmap_test(&r->gaps->jumped_to, piece->start);
}

/* Data goes on until something refers to what follows, and may start with bytes like padding. */
static void classify_pieces(struct region *r)
{
    const struct gaps *gaps = r->gaps;
    uint32_t entries = 0;
    for (struct piece *piece = r->pieces.items; piece < r->pieces.items + r->pieces.count;
         piece++) {
        bool is_first = piece == r->pieces.items;
        uint64_t padding = is_first ? r->start : piece[-1].end;
        piece->has_entry =
            bitmap_test(&gaps->held, piece->start) || bitmap_test(&gaps->called, piece->start);
        piece->entries_before = entries += piece->has_entry;
        piece->has_data |= bitmap_any(&gaps->data, piece->start, piece->end);
        if (!is_referenced(r, piece))
            piece->has_data |= (!is_first && piece[-1].has_data) ||
                               bitmap_any(&gaps->held, padding, piece->start) ||
                               bitmap_any(&gaps->data, padding, piece->start);
    }
}

/* The piece that holds the address, or whose padding does. NO_INDEX outside the region. */
static uint32_t piece_at(const struct region *r, uint64_t address)
{
    if (address >= r->end)
        return NO_INDEX;
    return (uint32_t)COUNT_BELOW(r->pieces.items, r->pieces.count, address + 1) - 1;
}

static bool is_trap_at(const struct region *r, uint64_t address)
{
    struct insn insn;
    r->gaps->binary->arch->decode(code_at(r->gaps->binary, address), &insn);
    return insn.kind == INSN_TRAP;
}

/* Compilers align labels with nops. Only linkers fill with traps, between functions. */
static bool follows_filler(const struct region *r, const struct piece *piece)
{
    return piece > r->pieces.items && piece->start % FUNCTION_ALIGNMENT == 0 &&
           piece[-1].end < piece->start && is_trap_at(r, piece[-1].end) &&
           !is_trap_at(r, piece->start);
}

/* A jump to the start of a piece may be a tail call. */
static void join(struct region *r, uint32_t from, uint32_t to, const struct transfer *jump)
{
    uint64_t target = r->image->code_start + jump->to;
    struct piece *entered = &r->pieces.items[to], *low = &r->pieces.items[MINIMUM(from, to)];
    uint32_t high = MAXIMUM(from, to);
    bool is_start = target == entered->start;
    if (target >= entered->end) { /* a trap or a nop that looks like padding */
        struct insn insn;
        r->gaps->binary->arch->decode(code_at(r->gaps->binary, target), &insn);
        entered->end = MINIMUM(target + insn.size, entered[1].start);
        high = insn.kind == INSN_NOP ? MAXIMUM(high, MINIMUM(to + 1, (uint32_t)r->pieces.count - 1))
                                     : high;
    }
    if (is_start && entered->has_entry &&
        (to <= from || (jump->kind == TRANSFER_JUMP && target % FUNCTION_ALIGNMENT == 0)))
        return;
    if (is_start && !entered->has_entry && follows_filler(r, entered))
        return;
    if (r->pieces.items[high].entries_before == low->entries_before)
        low->closely_joined_to = MAXIMUM(low->closely_joined_to, high);
    else if (!is_start || jump->kind == TRANSFER_BRANCH || entered->has_entry)
        low->joined_to = MAXIMUM(low->joined_to, high);
}

static void join_pieces(struct region *r)
{
    for (uint32_t i = 0; i < r->pieces.count; i++) {
        const struct piece *piece = &r->pieces.items[i];
        for (uint32_t k = piece->first_transfer; !piece->has_data && k < piece[1].first_transfer;
             k++) {
            const struct transfer *transfer = &r->transfers.items[k];
            uint64_t target = r->image->code_start + transfer->to;
            if (transfer->kind == TRANSFER_CALL ||
                target - piece->start < piece->end - piece->start)
                continue;
            uint32_t to = piece_at(r, target);
            if (to != NO_INDEX)
                join(r, i, to, transfer);
        }
    }
}

static bool is_in_code(const struct region *r, uint64_t address)
{
    return address - r->image->code_start < r->image->code_end - r->image->code_start;
}

static uint32_t registers_read(const struct arch *arch, struct code insn)
{
    uint32_t read = 0;
    for (unsigned reg = 0; reg < REGISTER_LIMIT; reg++)
        read |= (uint32_t)(arch->first_use(insn, (uint8_t)reg) == USE_READ) << reg;
    return read;
}

/* Whether the block computes the target of its jump, and does not just load or copy it. */
static bool computes_target(const struct arch *arch, struct code block, struct code jump)
{
    uint32_t target = registers_read(arch, jump);
    struct code writer = {0};
    bool writes_flags = false;
    for (struct insn insn; block.address < jump.address; block = code_from(block, insn.size)) {
        struct register_values values;
        arch->decode(block, &insn);
        arch->track_registers(code_before(block, insn.size), &values);
        if (values.written & target) {
            writer = code_before(block, insn.size);
            writes_flags = insn.flags_written;
        }
    }
    return writer.size && (writes_flags || (!(arch->memory_use(writer) & MEMORY_LOADS) &&
                                            __builtin_popcount(registers_read(arch, writer)) > 1));
}

/* Matching a jump is slow, and few functions need it. */
static void classify_jumps(const struct region *r, struct function_pieces *f)
{
    const struct arch *arch = r->gaps->binary->arch;
    for (; f->next_jump < r->pieces.items[f->last + 1].first_jump; f->next_jump++) {
        struct code block = r->jumps.items[f->next_jump], last = block;
        struct table_jump jump;
        if (arch->match_table_jump(block, image_is_relocatable(r->image), &jump)) {
            f->reads_table = true;
            f->reads_pointer_table |= jump.format.anchor == ANCHOR_NONE;
            continue;
        }
        struct insn insn;
        for (arch->decode(last, &insn); insn.size < last.size; arch->decode(last, &insn))
            last = code_from(last, insn.size);
        if (arch->memory_use(last) & MEMORY_LOADS)
            continue;
        f->jumps_to_register = true;
        f->computes_target = f->computes_target || computes_target(arch, block, last);
    }
}

static bool lies_behind_start(const struct region *r, const struct function_pieces *f,
                              uint64_t address)
{
    return address > r->pieces.items[f->first].start && address < r->end;
}

/* A label elsewhere counts as a branch target, so that it can be found to be a cold part. */
static void take_label(const struct region *r, struct function_pieces *f, uint64_t address)
{
    uint64_t start = r->pieces.items[f->first].start;
    if (lies_behind_start(r, f, address)) {
        f->last = MAXIMUM(f->last, piece_at(r, address));
    } else if (address != start && !is_certain_start(r->gaps, address)) {
        bitmap_set(&r->gaps->labels, address);
        VECTOR_PUSH(r->leaving, (struct transfer){(uint32_t)(start - r->image->code_start),
                                                  (uint32_t)(address - r->image->code_start),
                                                  TRANSFER_BRANCH, false});
    }
}

/* False at the end of the table, which is at the next address in use if not before. */
static bool read_table_pointer(const struct region *r, uint64_t table, uint32_t index,
                               uint64_t *target)
{
    uint64_t address = table + (uint64_t)index * WORD, offset;
    return (index == 0 || !bitmap_test(&r->gaps->held, address)) &&
           read_pointer(r->image, &r->gaps->binary->relocations, address, target, &offset) &&
           is_in_code(r, *target);
}

/* A table of labels differs from one of functions, such as a vtable, by an entry that no function
 * could have. A table that the function jumps through is taken to be of labels. */
static bool holds_labels(const struct region *r, struct function_pieces *f, uint64_t table)
{
    uint64_t target;
    for (uint32_t i = 0; i < ENTRIES_EXAMINED && read_table_pointer(r, table, i, &target); i++) {
        if (!lies_behind_start(r, f, target))
            continue;
        classify_jumps(r, f);
        if (target < r->pieces.items[f->last].end || f->reads_pointer_table ||
            (f->jumps_to_register && target % FUNCTION_ALIGNMENT != 0))
            return true;
    }
    return false;
}

static void take_labels_at(const struct region *r, struct function_pieces *f, uint64_t address)
{
    uint64_t target;
    if (holds_labels(r, f, address))
        for (uint32_t i = 0; i < LONGEST_TABLE && read_table_pointer(r, address, i, &target); i++)
            take_label(r, f, target);
    if (!is_in_code(r, address) || is_certain_start(r->gaps, address))
        return;
    classify_jumps(r, f);
    if (lies_behind_start(r, f, address) ? f->jumps_to_register || address % FUNCTION_ALIGNMENT != 0
                                         : f->computes_target)
        take_label(r, f, address);
}

/* What nothing is seen to refer to may be a case of a switch. So may what is jumped to, unless it
 * lies where a function would. */
static bool takes_next_piece(const struct region *r, struct function_pieces *f,
                             bool has_indirect_jump)
{
    const struct piece *next = &r->pieces.items[f->last + 1];
    if (f->last + 1 == r->pieces.count || next->has_entry || (next->has_data && !f->has_data))
        return false;
    if (!is_referenced(r, next))
        return has_indirect_jump || is_trap_at(r, next->start);
    if (!has_indirect_jump || follows_filler(r, next))
        return false;
    classify_jumps(r, f);
    return f->reads_table || (f->jumps_to_register && next->start % FUNCTION_ALIGNMENT != 0);
}

static struct function_pieces gather_pieces(const struct region *r, uint32_t first)
{
    const struct piece *pieces = r->pieces.items;
    struct function_pieces f = {first, first, pieces[first].first_address, pieces[first].first_jump,
                                .has_data = false};
    for (uint32_t i = first; i <= f.last; i++) {
        f.last = MAXIMUM(f.last, pieces[i].closely_joined_to);
        /* A cold part may jump into its function, and does not take that in. */
        if (pieces[first].has_entry)
            f.last = MAXIMUM(f.last, pieces[i].joined_to);
        f.has_data |= pieces[i].has_data;
        if (i < f.last || pieces[first].has_data)
            continue;
        bool has_indirect_jump = pieces[i + 1].first_jump > pieces[first].first_jump;
        for (; has_indirect_jump && f.next_address < pieces[i + 1].first_address; f.next_address++)
            take_labels_at(r, &f, r->addresses.items[f.next_address].to);
        if (i == f.last && takes_next_piece(r, &f, has_indirect_jump))
            f.last++;
    }
    return f;
}

/* Code calls only where nothing falls through, or into functions that are known. */
static bool has_plausible_calls(const struct region *r, const struct function_pieces *f)
{
    const struct gaps *gaps = r->gaps;
    for (uint32_t k = r->pieces.items[f->first].first_transfer;
         k < r->pieces.items[f->last + 1].first_transfer; k++) {
        uint64_t target = r->image->code_start + r->transfers.items[k].to;
        if (r->transfers.items[k].kind == TRANSFER_CALL && r->transfers.items[k].to != NO_INDEX &&
            !bitmap_test(&gaps->after_exit, target) &&
            fragment_at(gaps->binary, target) == NO_INDEX &&
            !plt_got_entry_at(gaps->binary, target))
            return false;
    }
    return true;
}

/* Only an instruction that control reaches from the start is evidence. Returns whether any
 * transfer leaves. */
static bool list_transfers(struct region *r, const struct function_pieces *f, bool is_plausible)
{
    struct piece *pieces = r->pieces.items;
    uint64_t start = pieces[f->first].start, end = pieces[f->last].end;
    bool leaves = false;
    pieces[f->first].is_reached = true;
    for (struct piece *piece = &pieces[f->first]; piece <= &pieces[f->last]; piece++) {
        for (uint32_t k = piece->first_transfer; !piece->has_data && k < piece[1].first_transfer;
             k++) {
            struct transfer transfer = r->transfers.items[k];
            uint64_t target = r->image->code_start + transfer.to;
            transfer.is_evidence &= is_plausible && piece->is_reached;
            leaves |= target - start >= end - start;
            if (target - start >= end - start && (transfer.is_evidence || transfer.kind))
                VECTOR_PUSH(r->leaving, transfer);
            else if (target >= piece->end && target < end && piece->is_reached)
                pieces[piece_at(r, target)].is_reached = true;
        }
    }
    return leaves;
}

static void divide_region(struct region *r)
{
    cut_into_pieces(r);
    if (r->gaps->binary->arch->splits_addresses && r->jumps.count > 0)
        pair_addresses(r);
    classify_pieces(r);
    join_pieces(r);
    for (uint32_t first = 0; first < r->pieces.count;) {
        struct function_pieces f = gather_pieces(r, first);
        const struct piece *head = &r->pieces.items[first], *next = &r->pieces.items[f.last + 1];
        first = f.last + 1;
        if (head->has_data)
            continue;
        bool has_data = f.has_data || (next->has_data && !is_referenced(r, next));
        bool leaves = list_transfers(r, &f, !has_data && has_plausible_calls(r, &f));
        /* A label that the program holds may also be a constant. */
        has_data |= next[-1].entries_before != head->entries_before;
        VECTOR_PUSH(&r->found,
                    (struct bounds){head->start, (uint32_t)(next[-1].end - head->start), NO_INDEX,
                                    head->has_entry, is_referenced(r, head), has_data, !leaves});
    }
}

/* It has the regions that start in [start, end). */
struct chunk {
    uint64_t start, end;
    const struct code *range;
};

struct division {
    struct gaps *gaps;
    VECTOR(struct chunk) chunks;
    struct region regions[WORKER_LIMIT];
};

static uint64_t next_certain_start(const struct gaps *gaps, uint64_t at, uint64_t end)
{
    while ((at = bitmap_find(&gaps->called, at, end, true)) < end && !is_certain_start(gaps, at))
        at++;
    return at;
}

static void divide_chunk(void *context, size_t index, unsigned worker)
{
    struct division *d = context;
    const struct chunk *chunk = &d->chunks.items[index];
    struct region r = d->regions[worker];
    transfer_vector leaving = d->gaps->transfers[worker];
    r.gaps = d->gaps;
    r.image = &d->gaps->binary->image;
    r.leaving = &leaving;
    r.start = chunk->start == chunk->range->address
                  ? chunk->start
                  : next_certain_start(d->gaps, chunk->start, chunk->end);
    for (; r.start < chunk->end; r.start = r.end) {
        r.end =
            next_certain_start(d->gaps, r.start + 1, chunk->range->address + chunk->range->size);
        divide_region(&r);
    }
    r.leaving = NULL;
    d->regions[worker] = r;
    d->gaps->transfers[worker] = leaving;
}

void find_bounds(struct gaps *gaps)
{
    struct division *d = ALLOCATE(struct division, 1);
    d->gaps = gaps;
    for (const struct code *range = gaps->ranges.items;
         range < gaps->ranges.items + gaps->ranges.count; range++)
        for (size_t at = 0; at < range->size; at += CHUNK_SIZE)
            VECTOR_PUSH(&d->chunks,
                        (struct chunk){range->address + at,
                                       range->address + MINIMUM(at + CHUNK_SIZE, range->size),
                                       range});
    parallel_for(d->chunks.count, 1, divide_chunk, d);
    for (struct region *r = d->regions; r < d->regions + WORKER_LIMIT; r++) {
        VECTOR_APPEND(&gaps->bounds, r->found.items, r->found.count);
        VECTOR_FREE(&r->found);
        VECTOR_FREE(&r->pieces);
        VECTOR_FREE(&r->transfers);
        VECTOR_FREE(&r->addresses);
        VECTOR_FREE(&r->jumps);
    }
    VECTOR_SORT_BY_KEY(&gaps->bounds);
    VECTOR_FREE(&d->chunks);
    free(d);
}
