/* Writes the bytes of the placed fragments, and the changes to the original that lead to them. */
#include "rewrite/emit/encode.h"

#include "rewrite/emit/fragment_tables.h"
#include "rewrite/emit/relax.h"
#include "rewrite/emit/veneers.h"

#include <inttypes.h>

struct encoder {
    struct emitter *e;
    uint8_t *code;
    _Atomic uint64_t unreachable; /* the origin of an op that does not reach, or 0 */
    struct lowering lowerings[WORKER_LIMIT];
    struct table_writer writers[WORKER_LIMIT];
};

static bool bring_in_reach(const struct emitter *e, struct op *op, uint64_t address)
{
    if (e->binary->arch->op_reaches(op, address))
        return true;
    op->target = veneer_for_op(e, op, address);
    return op->target && e->binary->arch->op_reaches(op, address);
}

static void encode_fragment(void *context, size_t index, unsigned worker)
{
    struct encoder *encoder = context;
    struct emitter *e = encoder->e;
    const struct arch *arch = e->binary->arch;
    const struct output_fragment *fragment = e->plan->fragments.items[index];
    struct lowering *l = &encoder->lowerings[worker];
    lower_placed_fragment(l, e, fragment);

    uint64_t address = fragment_address(e, fragment), size = fragment_size(e, fragment);
    spill_visit(e->output->spill, size);
    uint8_t *code = encoder->code + (address - e->code_start);
    for (size_t i = 0; i < l->ops.count; i++) {
        struct op *op = &l->ops.items[i];
        resolve_label(l, op);
        if (op->kind == OP_COPY)
            memcpy(code + op->offset, op->code, op->size);
        else if (op->kind == OP_ALIGN)
            arch->fill_with_nops(code + op->offset, op_length(op));
        else if (bring_in_reach(e, op, address + op->offset))
            arch->encode(op, address + op->offset, code + op->offset);
        else
            encoder->unreachable = op->origin;
    }
    uint64_t next = index + 1 < e->plan->fragments.count
                        ? fragment_address(e, e->plan->fragments.items[index + 1])
                        : e->code_end;
    memset(code + size, arch->padding_byte, next - address - size);
    write_fragment_tables(&encoder->writers[worker], l, state_of(e, fragment), &e->arenas[worker]);
}

static bool encode_fragments(struct emitter *e, struct error *err)
{
    struct encoder *encoder = ALLOCATE(struct encoder, 1);
    encoder->e = e;
    encoder->code = extension_bytes(e->output, e->code_start);
    if (e->plan->fragments.count == 0)
        memset(encoder->code, e->binary->arch->padding_byte, e->code_end - e->code_start);
    parallel_for(e->plan->fragments.count, 32, encode_fragment, encoder);
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        lowering_free(&encoder->lowerings[i]);
        table_writer_free(&encoder->writers[i]);
    }
    uint64_t unreachable = encoder->unreachable;
    free(encoder);
    if (!encode_veneers(e))
        return FAIL(err, e->binary->image.path, "copy less of it, with --only or --max-functions",
                    "its copies need more veneers than a jump can reach across");
    return !unreachable ||
           FAIL(err, e->binary->image.path, "leave that function out with --skip",
                "a copy of the instruction at 0x%" PRIx64 " cannot reach its target", unreachable);
}

static bool write_jump(struct emitter *e, uint64_t address, struct op jump, struct error *err)
{
    jump.kind = OP_JUMP;
    if (!e->binary->arch->op_reaches(&jump, address))
        return FAIL(err, e->binary->image.path, "leave that function out with --skip",
                    "the code at 0x%" PRIx64 " cannot reach its copy", address);
    e->binary->arch->encode(&jump, address, extension_bytes(e->output, address));
    return true;
}

static bool write_patches(struct emitter *e, struct error *err)
{
    for (size_t i = 0; i < e->plan->patches.count; i++) {
        const struct patch *patch = &e->plan->patches.items[i];
        visit_patch(e, patch);
        spill_visit(e->output->spill, i ? patch->address - patch[-1].address : 0);
        struct op jump = {.target = patch_target(e, patch),
                          .form = patch_form(e->binary->arch, patch)};
        if ((patch->relay &&
             !write_jump(e, patch->address, (struct op){.target = patch->relay}, err)) ||
            !write_jump(e, patch->relay ? patch->relay : patch->address, jump, err))
            return false;
    }
    return true;
}

static void write_vtable_entries(struct emitter *e)
{
    for (size_t i = 0; i < e->plan->vtable_entries.count; i++) {
        const struct vtable_entry *entry = &e->plan->vtable_entries.items[i];
        store_u64(extension_input_bytes(e->output, entry->value_offset),
                  entry_destination(&e->placed, fragment_at(e->binary, entry->original),
                                    entry->original));
    }
}

bool encode_code(struct emitter *e, struct error *err)
{
    write_vtable_entries(e);
    return encode_fragments(e, err) && write_patches(e, err);
}
