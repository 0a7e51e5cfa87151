/* A linear sweep of all code, which marks what is called, jumped to and held as an address. The
 * code may hold data, so a stretch between two exits counts only if all of it decodes. */
#include "rewrite/load/gaps.h"
#include "rewrite/load/references.h"

/* A sweep from a wrong place falls into step within a few instructions. */
enum { CHUNK_SIZE = 1 << 18, LEAD_IN = 128, WORD = 8 };

struct chunk {
    struct code code; /* from its lead-in to the end of its section */
    uint64_t start, end;
    bool is_known; /* unwind records or symbols bound it */
};

struct sweep {
    struct gaps *gaps;
    VECTOR(struct chunk) chunks;
    transfer_vector pending[WORKER_LIMIT]; /* of the stretch since the last exit */
};

static void note_address(void *context, uint64_t from, uint64_t to, enum address_use use)
{
    (void)from;
    const struct gaps *gaps = context;
    if (use != ADDRESS_UNLIKELY)
        bitmap_set(use == ADDRESS_ACCESSED ? &gaps->data : &gaps->held, to);
}

bool find_call_through_got(const struct gaps *gaps, uint64_t from, const struct insn *insn,
                           struct transfer *call)
{
    const struct image *image = &gaps->binary->image;
    if ((insn->kind != INSN_INDIRECT_CALL && insn->kind != INSN_INDIRECT_JUMP) ||
        insn->reference != REFERENCE_ACCESS || !gaps->got ||
        insn->target - gaps->got->sh_addr >= gaps->got->sh_size)
        return false;
    uint64_t callee, offset;
    *call = (struct transfer){(uint32_t)(from - image->code_start), NO_INDEX, TRANSFER_CALL, true};
    if (!read_pointer(image, &gaps->binary->relocations, insn->target, &callee, &offset))
        return find_relocation(&gaps->binary->relocations, insn->target) != NULL;
    call->to = (uint32_t)(callee - image->code_start);
    return callee - image->code_start < image->code_end - image->code_start;
}

static void commit(struct gaps *gaps, const struct chunk *chunk, const transfer_vector *pending,
                   unsigned worker)
{
    for (size_t i = 0; i < pending->count; i++) {
        const struct transfer *transfer = &pending->items[i];
        uint64_t to = gaps->binary->image.code_start + transfer->to;
        bitmap_set(transfer->kind == TRANSFER_CALL ? &gaps->called : &gaps->jumped_to, to);
        if (chunk->is_known && fragment_at(gaps->binary, to) == NO_INDEX)
            VECTOR_PUSH(&gaps->transfers[worker], *transfer);
    }
}

static void sweep_chunk(void *context, size_t index, unsigned worker)
{
    struct sweep *s = context;
    struct gaps *gaps = s->gaps;
    const struct chunk *chunk = &s->chunks.items[index];
    const struct image *image = &gaps->binary->image;
    const struct arch *arch = gaps->binary->arch;
    transfer_vector pending = s->pending[worker];
    bool has_exited = true, follows_call = false, has_data = false;
    struct insn insn;
    pending.count = 0;
    for (struct code code = chunk->code; code.address < chunk->end;
         code = code_from(code, insn.size)) {
        if (!has_exited && !follows_call)
            code = after_plain_run(gaps->binary, code, chunk->end);
        decode_with_zeros(arch, code, has_exited || follows_call, &insn);
        bool counts = code.address >= chunk->start;
        if (counts && (has_exited || follows_call))
            bitmap_set(&gaps->after_exit, code.address);
        if (insn_is_padding(&insn) && (has_exited || (follows_call && insn.kind == INSN_NOP)))
            continue;
        has_data |= counts && suggests_data(image, &insn);
        /* A call of the next instruction is made to get its address. */
        if (counts && insn_is_direct(&insn) && insn.target != code.address + insn.size)
            VECTOR_PUSH(&pending, transfer_of(image, code.address, &insn));
        struct transfer call;
        if (counts && insn.reference && find_call_through_got(gaps, code.address, &insn, &call) &&
            call.to != NO_INDEX)
            VECTOR_PUSH(&pending, call);
        if (counts && (insn.reference || insn.constant) && !arch->splits_addresses)
            note_address(gaps, code.address, address_in(image, &insn),
                         insn.reference == REFERENCE_ACCESS && !insn.constant ? ADDRESS_ACCESSED
                                                                              : ADDRESS_TAKEN);
        if (counts && insn.reference && insn.constant && !image_is_relocatable(image))
            bitmap_set(&gaps->held, insn.constant);
        if (counts && insn.reference == REFERENCE_ACCESS)
            bitmap_set(&gaps->data, insn.target);
        has_exited = ends_flow(code, &insn);
        follows_call = is_call(&insn);
        if (has_exited || code.address + insn.size >= chunk->end) {
            if (!has_data)
                commit(gaps, chunk, &pending, worker);
            pending.count = 0;
            has_data = false;
        }
    }
    if (!has_data)
        commit(gaps, chunk, &pending, worker);
    if (arch->splits_addresses)
        arch->find_addresses(code_before(chunk->code, chunk->end - chunk->code.address), NULL,
                             note_address, gaps);
    s->pending[worker] = pending;
}

static void add_chunks(struct sweep *s, uint64_t start, uint64_t end, bool is_known)
{
    for (uint64_t at = start; at < end; at += CHUNK_SIZE)
        VECTOR_PUSH(&s->chunks,
                    (struct chunk){code_at(s->gaps->binary, at == start ? at : at - LEAD_IN), at,
                                   MINIMUM(at + CHUNK_SIZE, end), is_known});
}

static void note_stored_address(void *context, uint64_t from, uint64_t to, unsigned worker)
{
    (void)worker;
    const struct gaps *gaps = context;
    const struct image *image = &gaps->binary->image;
    uint64_t code_size = image->code_end - image->code_start;
    if (to - image->code_start >= code_size || (!image_is_relocatable(image) && from % WORD != 0))
        return;
    bitmap_set(&gaps->held, to);
    if (from - image->code_start >= code_size)
        bitmap_set(&gaps->stored, to);
}

/* If only padding lies between a call and the start of a function, the callee does not return. */
static void note_call_before(const struct gaps *gaps, struct code range, uint64_t start)
{
    const struct arch *arch = gaps->binary->arch;
    uint32_t call_size = arch->op_size(&(struct op){.kind = OP_CALL, .form = arch->outward_form});
    for (uint64_t end = start; start - end < FUNCTION_ALIGNMENT && end - range.address >= call_size;
         end -= arch->insn_alignment) {
        /* Each instruction of the padding is marked, and so is the first after it. */
        struct insn insn;
        if (!bitmap_test(&gaps->after_exit, end))
            continue;
        if (end < start) {
            decode_with_zeros(arch, code_at(gaps->binary, end), true, &insn);
            if (!insn_is_padding(&insn))
                return;
        }
        if (bitmap_any(&gaps->after_exit, end - call_size + 1, end))
            continue;
        arch->decode(code_at(gaps->binary, end - call_size), &insn);
        if (insn.kind == INSN_CALL && insn.size == call_size) {
            bitmap_set(&gaps->no_return, insn.target);
            return;
        }
    }
}

static void find_calls_that_end_functions(const struct gaps *gaps, struct code range)
{
    uint64_t end = range.address + range.size;
    for (uint64_t at = range.address; (at = bitmap_find(&gaps->called, at, end, true)) < end; at++)
        if (is_certain_start(gaps, at))
            note_call_before(gaps, range, at);
}

void sweep_code(struct gaps *gaps)
{
    const struct binary *binary = gaps->binary;
    struct sweep *s = ALLOCATE(struct sweep, 1);
    s->gaps = gaps;
    for (size_t i = 0; i < gaps->ranges.count; i++)
        add_chunks(s, gaps->ranges.items[i].address,
                   gaps->ranges.items[i].address + gaps->ranges.items[i].size, false);
    for (size_t i = 0; i < binary->fragments.count; i++) {
        const struct fragment *fragment = &binary->fragments.items[i];
        if (!fragment->reason)
            add_chunks(s, fragment->address, fragment->address + fragment->size, true);
    }
    parallel_for(s->chunks.count, 1, sweep_chunk, s);
    for_each_stored_address(binary, note_stored_address, gaps);
    for (size_t i = 0; i < gaps->ranges.count; i++)
        find_calls_that_end_functions(gaps, gaps->ranges.items[i]);
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++)
        VECTOR_FREE(&s->pending[worker]);
    VECTOR_FREE(&s->chunks);
    free(s);
}
