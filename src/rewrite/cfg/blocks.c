/* Forms basic blocks. A linear sweep decodes each fragment once, but proves nothing, because a
 * fragment may hold data. So blocks are made only of what is reachable from an entry, and a jump
 * into the middle of a swept instruction starts another block there. */
#include "base/sort.h"
#include "rewrite/cfg/builder.h"

enum { CALL_CAN_MOVE = 1, CALL_MUST_STAY = 2, WIDEST_CONSTANT = 8 };

static const struct insn *insn_at(struct builder *b, uint32_t offset)
{
    struct place *place = &b->places.items[offset];
    if (!place->insn_plus_one) {
        VECTOR_RESERVE(&b->insns, b->insns.count + 1);
        b->binary->arch->decode(code_at_offset(b, offset), &b->insns.items[b->insns.count]);
        place->insn_plus_one = (uint32_t)++b->insns.count;
    }
    return &b->insns.items[place->insn_plus_one - 1];
}

static const struct insn *decoded_insn(const struct builder *b, uint32_t offset)
{
    return &b->insns.items[b->places.items[offset].insn_plus_one - 1];
}

static void note_addresses_taken(struct builder *b, const struct insn *insn)
{
    const struct image *image = &b->binary->image;
    bool is_fixed = !image_is_relocatable(image);
    if (insn->reference == REFERENCE_ADDRESS || (is_fixed && insn->reference == REFERENCE_ABSOLUTE))
        if (insn->target >= image->start && insn->target < image->end)
            VECTOR_PUSH(&b->addresses_taken, insn->target);
    if (is_fixed && insn->constant >= image->start && insn->constant < image->end)
        VECTOR_PUSH(&b->addresses_taken, insn->constant);
}

static void note_formed_address(void *context, uint64_t from, uint64_t to, enum address_use use)
{
    (void)from;
    struct builder *b = context;
    if (use != ADDRESS_ACCESSED)
        note_addresses_taken(b, &(struct insn){.target = to, .reference = REFERENCE_ADDRESS});
    else if (offset_of(b, to) != NO_INDEX)
        b->is_clean = false;
}

static void examine_sweep(struct builder *b)
{
    const struct arch *arch = b->binary->arch;
    for (unsigned part = 0; arch->splits_addresses && part < part_count(b->function); part++)
        arch->find_addresses(b->parts[part], NULL, note_formed_address, b);
    for (size_t i = 0; i < b->insns.count; i++) {
        const struct insn *insn = &b->insns.items[i];
        if (!arch->splits_addresses)
            note_addresses_taken(b, insn);
        bool is_inside = offset_of(b, insn->target) != NO_INDEX;
        if (insn->is_suspect || (is_inside && insn->reference == REFERENCE_ACCESS) ||
            (is_inside && insn_is_direct(insn) && !(marks_at(b, insn->target) & MARK_SWEPT)))
            b->is_clean = false;
    }
    sort_unique(&b->addresses_taken);
}

void sweep(struct builder *b)
{
    VECTOR_RESET(&b->places, b->parts[0].size + b->parts[1].size);
    b->insns.count = b->addresses_taken.count = 0;
    b->has_indirect_jump = false;
    b->is_clean = true;
    for (uint32_t offset = 0; offset < b->places.count;) {
        const struct insn *insn = insn_at(b, offset);
        b->places.items[offset].marks = MARK_SWEPT;
        b->has_indirect_jump |= insn->kind == INSN_INDIRECT_JUMP;
        offset += insn->size;
    }
    if (b->has_indirect_jump)
        examine_sweep(b);
}

static bool callee_touches_return_address(const struct cfgs *cfgs, uint64_t callee)
{
    const struct binary *binary = cfgs->binary;
    uint32_t index = fragment_at(binary, callee);
    const struct fragment *fragment = index == NO_INDEX ? NULL : &binary->fragments.items[index];
    if (fragment && fragment->reason == REASON_PLT)
        return false;
    bool is_start = fragment && fragment->address == callee;
    uint8_t known =
        is_start ? atomic_load_explicit(&cfgs->call_verdicts[index], memory_order_relaxed) : 0;
    if (!known) {
        known = binary->arch->touches_return_address(code_at(binary, callee)) ? CALL_MUST_STAY
                                                                              : CALL_CAN_MOVE;
        if (is_start)
            atomic_store_explicit(&cfgs->call_verdicts[index], known, memory_order_relaxed);
    }
    return known == CALL_MUST_STAY;
}

static bool must_stay(const struct builder *b, uint32_t offset, const struct insn *insn)
{
    if (insn->kind >= INSN_UNMOVABLE)
        return true;
    /* What lies outside the image could be out of a copy's reach. */
    const struct image *image = &b->binary->image;
    if ((insn_is_direct(insn) || insn->reference >= REFERENCE_ADDRESS) &&
        !fits_signed((int64_t)(insn->target - image->end), 32 - 1) &&
        insn->target - image->start > image->end - image->start)
        return true;
    if (b->binary->arch->short_reach && insn_is_direct(insn) &&
        insn->target - image->code_start >= image->code_end - image->code_start)
        return true;
    if (insn->kind != INSN_CALL && insn->kind != INSN_INDIRECT_CALL)
        return false;
    struct code after = code_from(code_at_offset(b, offset), insn->size);
    if (b->binary->arch->call_must_stay(after)) {
        bitmap_set(&b->references->referenced, after.address + b->binary->arch->insn_alignment);
        return true;
    }
    if (insn->kind == INSN_INDIRECT_CALL)
        return false;
    /* A call into its own function is made to get the return address, as a retpoline does. */
    uint32_t callee = offset_of(b, insn->target);
    if (callee != NO_INDEX && callee != 0 && !bitmap_test(&b->binary->pointed_to, insn->target))
        return true;
    return callee_touches_return_address(b->cfgs, insn->target);
}

static void add_leader(struct builder *b, uint64_t address, uint16_t marks)
{
    uint32_t offset = offset_of(b, address);
    if (offset == NO_INDEX || address % b->binary->arch->insn_alignment != 0)
        return;
    struct place *place = &b->places.items[offset];
    if (!(place->marks & MARK_LEADER)) {
        place->block = NO_BLOCK;
        VECTOR_PUSH(&b->work, offset);
    }
    place->marks |= marks | MARK_LEADER;
}

/* To work around a processor erratum, a linker may move one instruction into a veneer. */
static bool is_erratum_veneer(const struct builder *b, uint64_t target, uint64_t way_back)
{
    struct code code = code_at(b->binary, target);
    struct insn moved, jump;
    if (offset_of(b, target) != NO_INDEX || code.size == 0)
        return false;
    b->binary->arch->decode(code, &moved);
    if (moved.kind != INSN_PLAIN || code.size == moved.size)
        return false;
    b->binary->arch->decode(code_from(code, moved.size), &jump);
    return jump.kind == INSN_JUMP && jump.target == way_back;
}

static void follow(struct builder *b, uint32_t offset, uint16_t marks)
{
    struct code code = code_at_offset(b, offset);
    for (unsigned length = 1; !(b->places.items[offset].marks & (MARK_REACHED | MARK_STAYS));
         length++) {
        const struct insn *insn = insn_at(b, offset);
        bool stays = (insn->kind >= INSN_JUMP || insn->reference) && must_stay(b, offset, insn);
        b->places.items[offset].marks |= stays ? MARK_STAYS : MARK_REACHED | marks;
        if (stays)
            return;
        offset += insn->size;
        code = code_from(code, insn->size);
        if (insn->kind == INSN_JUMP || insn->kind == INSN_BRANCH)
            add_leader(b, insn->target, 0);
        if (insn->kind == INSN_JUMP && b->binary->arch->has_erratum_veneers &&
            is_erratum_veneer(b, insn->target, code.address))
            add_leader(b, code.address, BLOCK_ENTRY);
        if (insn->kind == INSN_JUMP || insn->kind == INSN_INDIRECT_JUMP ||
            insn->kind == INSN_RETURN || insn->kind == INSN_TRAP)
            return;
        if (insn->kind >= INSN_JUMP || code.size == 0 || length == UINT16_MAX ||
            (b->places.items[offset].marks & MARK_REACHED)) {
            add_leader(b, code.address, 0);
            return;
        }
    }
}

void reach(struct builder *b, uint64_t address, uint16_t marks)
{
    add_leader(b, address, marks & (uint16_t)~BLOCK_UNCERTAIN);
    while (b->work.count > 0)
        follow(b, b->work.items[--b->work.count], marks & BLOCK_UNCERTAIN);
}

static enum block_exit exit_for(enum insn_kind kind)
{
    static const uint8_t exits[INSN_INVALID + 1] = {
        [INSN_JUMP] = EXIT_JUMP,
        [INSN_BRANCH] = EXIT_BRANCH,
        [INSN_CALL] = EXIT_CALL,
        [INSN_INDIRECT_JUMP] = EXIT_INDIRECT_JUMP,
        [INSN_INDIRECT_CALL] = EXIT_INDIRECT_CALL,
        [INSN_RETURN] = EXIT_RETURN,
        [INSN_SYSTEM_CALL] = EXIT_SYSTEM_CALL,
        [INSN_TRAP] = EXIT_TRAP,
    };
    return exits[kind];
}

static void add_block(struct builder *b, uint32_t offset)
{
    struct code code = code_at_offset(b, offset);
    struct place *places = &b->places.items[offset];
    const struct insn *insn = decoded_insn(b, offset);
    struct block block = {
        .address = code.address,
        .first_fixup = (uint32_t)b->fixups.count,
        .target_fragment = NO_INDEX,
        .traits = (uint8_t)(places->marks | (offset >= b->parts[0].size ? BLOCK_IN_COLD_PART : 0) |
                            (b->is_unproven ? BLOCK_UNCERTAIN : 0) |
                            (insn->kind == INSN_MARKER ? BLOCK_HAS_MARKER : 0) |
                            (insn->kind == INSN_SIGN ? BLOCK_SIGNS : 0)),
    };
    do {
        insn = decoded_insn(b, offset + block.size);
        /* The shortest nop is kept: it may be a USDT probe, a line's only code or a workaround.
         */
        bool is_padding = insn->kind == INSN_NOP && insn->size > b->binary->arch->insn_alignment;
        if (is_padding || insn->reference >= REFERENCE_ADDRESS)
            VECTOR_PUSH(&b->fixups, block.size);
        block.insn_count = (uint16_t)(block.insn_count + !is_padding);
        block.flags_read |= insn->flags_read & (uint8_t)~block.flags_written;
        block.flags_written |= insn->flags_written;
        block.size += insn->size;
    } while (insn->kind < INSN_JUMP && block.size < code.size &&
             (places[block.size].marks & (MARK_LEADER | MARK_REACHED)) == MARK_REACHED);
    block.last_size = insn->size;
    block.exit = (uint8_t)exit_for(insn->kind);
    if (insn_is_direct(insn))
        block.target_distance = (int32_t)(insn->target - block_end(&block));
    places->block = (uint32_t)b->blocks.count;
    VECTOR_PUSH(&b->blocks, block);
}

void form_blocks(struct builder *b)
{
    b->blocks.count = b->fixups.count = 0;
    for (uint32_t offset = 0; offset < b->places.count; offset++)
        if ((b->places.items[offset].marks & (MARK_LEADER | MARK_REACHED)) ==
            (MARK_LEADER | MARK_REACHED))
            add_block(b, offset);
    for (size_t i = 0; i < b->blocks.count; i++) {
        struct block *block = &b->blocks.items[i];
        block->next = block_falls(block) ? built_block_at(b, block_end(block)) : NO_BLOCK;
        block->taken = block_jumps(block) ? built_block_at(b, block_target(block)) : NO_BLOCK;
        if (block->exit == EXIT_CALL ||
            (block_jumps(block) && offset_of(b, block_target(block)) == NO_INDEX))
            block->target_fragment = fragment_at(b->binary, block_target(block));
    }
}

bool has_unreached_code(const struct builder *b)
{
    for (uint32_t offset = 0; offset < b->places.count; offset++) {
        if ((b->places.items[offset].marks & (MARK_SWEPT | MARK_REACHED)) != MARK_SWEPT)
            continue;
        enum insn_kind kind = decoded_insn(b, offset)->kind;
        if (kind != INSN_NOP && kind != INSN_TRAP)
            return true;
    }
    return false;
}

static void publish_insn(const struct bitmap *referenced, const struct insn *insn, bool is_fixed)
{
    if (insn->reference == REFERENCE_ACCESS)
        bitmap_set_range(referenced, insn->target, insn->target + WIDEST_CONSTANT);
    else if (insn->reference == REFERENCE_ADDRESS || insn_is_direct(insn) ||
             (is_fixed && insn->reference == REFERENCE_ABSOLUTE))
        bitmap_set(referenced, insn->target);
    if (is_fixed)
        bitmap_set(referenced, insn->constant);
}

void publish_references(const struct builder *b)
{
    const struct binary *binary = b->binary;
    bool is_fixed = !image_is_relocatable(&binary->image);
    uint64_t run_start = 0, run_end = 0;
    for (size_t i = 0; i < b->blocks.count; i++) {
        const struct block *block = &b->blocks.items[i];
        uint32_t start = offset_of(b, block->address);
        for (uint32_t offset = start; offset < start + block->size;) {
            const struct insn *insn = decoded_insn(b, offset);
            if (insn->target | insn->constant)
                publish_insn(&b->references->referenced, insn, is_fixed);
            offset += insn->size;
        }
        if (block->traits & BLOCK_ROOTS)
            bitmap_set(&b->references->referenced, block->address);
        /* A copy goes back to the original there. */
        if (block_falls(block) && block->next == NO_BLOCK)
            bitmap_set(&b->references->referenced, block_end(block));
        /* Real instructions may overlap what only seems to be code, so that is left to the scan. */
        if (b->is_unproven)
            continue;
        if (block->address != run_end) {
            bitmap_set_range(&b->references->decoded, run_start, run_end);
            run_start = block->address;
        }
        run_end = block_end(block);
    }
    bitmap_set_range(&b->references->decoded, run_start, run_end);
}
