/* The self-check of the file as a whole: the pieces, and every change to what was there before. */
#include "rewrite/verify.h"

#include "base/sort.h"
#include "rewrite/fold.h"

#include <inttypes.h>

bool report_fault(struct checker *c, uint64_t address, const char *fault)
{
    if (!c->fault || address < c->fault_address) {
        c->fault = fault;
        c->fault_address = address;
    }
    return false;
}

void load_runs(struct checker *c, const struct function *function)
{
    c->function = function;
    c->runs.count = 0;
    for (uint32_t i = 0; i < function->copy->piece_count; i++) {
        const struct piece *piece = &function->copy->pieces[i];
        struct cursor in = cursor_make(piece->runs.data, piece->runs.size);
        for (struct map_range run = {.address = piece->address}; unpack_range(&in, &run);)
            VECTOR_PUSH(&c->runs, run);
    }
    if (function->copy->piece_count > 1)
        VECTOR_SORT_BY_KEY(&c->runs);
}

static void check_piece(struct checker *c, const struct piece *piece)
{
    c->piece = piece;
    const struct map_range *first =
        c->runs.items + COUNT_BELOW(c->runs.items, c->runs.count, piece->address);
    const struct map_range *end =
        c->runs.items + COUNT_BELOW(c->runs.items, c->runs.count, piece->address + piece->size);
    if (first == end || end[-1].address + end[-1].size != piece->address + piece->size)
        report_fault(c, piece->address, "the address map does not cover it");
    else if (load_unwind_state(c) && check_instructions(c, first, end))
        check_unwind_state(c, first, end);
}

static void check_patch(struct checker *c, const struct patch *patch)
{
    const struct verifier *v = c->v;
    uint64_t at = patch->address;
    for (unsigned jumps = patch->relay ? 2 : 1; jumps > 0; jumps--) {
        struct cursor bytes = image_bytes_at(&v->output, at);
        struct insn insn = {0};
        if (!bytes.failed)
            v->rw->program.arch->decode((struct code){bytes.data, at, bytes.size}, &insn);
        if (patch->is_distant)
            at = v->rw->program.arch->short_reach->follow_saving_jump(&v->output, at);
        else
            at = insn.kind == INSN_JUMP ? insn.target : 0;
    }
    if (at - v->new_code.address >= v->new_code.size || !stands_for(c, at, patch->address))
        report_fault(c, patch->address, "a patch leads to another place");
}

static void check_function(void *context, size_t index, unsigned worker)
{
    struct checker *c = (struct checker *)context + worker;
    const struct rewrite *rw = c->v->rw;
    const struct program *program = &rw->program;
    struct function *function = &program->functions.items[index];
    const struct function *copied = representative(program, function);
    if (!copied->copy)
        return;
    load_runs(c, copied);
    if (copied != function && !are_identical(program, function, copied))
        report_fault(c, function_address(program, function),
                     "it was folded into a function that differs");
    for (uint32_t i = 0; copied == function && i < function->copy->piece_count; i++)
        check_piece(c, &function->copy->pieces[i]);
    for (unsigned part = 0; part < part_count(function); part++) {
        const struct fragment *fragment = function_part(program, function, part);
        for (size_t i = COUNT_BELOW(rw->patches.items, rw->patches.count, fragment->address);
             i < rw->patches.count &&
             rw->patches.items[i].address <= fragment->address + fragment->size;
             i++)
            if (rw->patches.items[i].function == index)
                check_patch(c, &rw->patches.items[i]);
    }
}

static void check_unchanged(struct checker *c, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    struct cursor old = image_bytes_at(&c->v->rw->program.image, start),
                  new = image_bytes_at(&c->v->output, start);
    if (old.size < end - start || new.size < end - start ||
        memcmp(old.data, new.data, end - start) != 0)
        report_fault(c, start, "original code was changed");
}

static void check_original_code(struct checker *c)
{
    const struct rewrite *rw = c->v->rw;
    uint32_t relay_size = rw->program.arch->op_size(
        &(struct op){.kind = OP_JUMP, .form = rw->program.arch->outward_form});
    for (uint32_t k = 1; k < rw->program.image.section_count; k++) {
        const Elf64_Shdr *section = &rw->program.image.sections[k];
        if (!section_is_code(section))
            continue;
        uint64_t at = section->sh_addr, end = at + section->sh_size;
        for (size_t i = COUNT_BELOW(rw->patches.items, rw->patches.count, at);
             i < rw->patches.count && rw->patches.items[i].address < end; i++) {
            const struct patch *patch = &rw->patches.items[i];
            if (patch->relay) {
                check_unchanged(c, at, patch->relay);
                at = patch->relay + relay_size;
            }
            check_unchanged(c, at, patch->address);
            at = patch->address + patch->size;
        }
        check_unchanged(c, at, end);
    }
}

static bool check_slots(struct checker *c, struct error *err)
{
    const struct rewrite *rw = c->v->rw;
    slot_vector slots = {0};
    bool ok = rw->slots.count == 0 ||
              read_slots(&c->v->output, &rw->program.arch->relocations, &slots, err);
    c->runs.count = 0;
    for (size_t i = 0; ok && i < rw->slots.count; i++) {
        uint64_t value, offset;
        if (!read_pointer(&c->v->output, &slots, rw->slots.items[i].address, &value, &offset) ||
            !stands_for(c, value, rw->slots.items[i].original))
            report_fault(c, rw->slots.items[i].address, "a pointer leads to another function");
    }
    VECTOR_FREE(&slots);
    return ok;
}

static bool open_output(struct verifier *v, struct error *err)
{
    const struct rewrite *rw = v->rw;
    const char *path = rw->program.image.path;
    if (!image_parse(&v->output, path, rw->output.data, rw->output.size, err))
        return false;
    const Elf64_Shdr *section = image_section(&v->output, ".eh_frame");
    struct cursor bytes = image_section_bytes(&v->output, section);
    if (!frames_read(&v->frames, bytes.data, bytes.size, section->sh_addr, path, err))
        return false;
    VECTOR_SORT_BY_KEY(&v->frames.fdes);
    v->new_code = (struct code){image_bytes_at(&v->output, rw->code_start).data, rw->code_start,
                                rw->code_end - rw->code_start};
    for (size_t i = 0; i < rw->pieces.count; i++)
        VECTOR_PUSH(&v->piece_addresses, rw->pieces.items[i]->address);
    for (size_t i = 0; i < rw->patches.count; i++)
        bitmap_set_range(&v->inside_patches, rw->patches.items[i].address + 1,
                         rw->patches.items[i].address + rw->patches.items[i].size);
    return true;
}

bool verify_output(const struct rewrite *rw, struct error *err)
{
    static const char REMEDY[] =
        "this is a fault in hone: please report it. Meanwhile --skip can leave the function out";
    const struct image *input = &rw->program.image;
    struct verifier v = {.rw = rw,
                         .inside_patches = bitmap_make(input->code_start, input->code_end)};
    struct checker *checkers = ALLOCATE(struct checker, WORKER_LIMIT), *first = checkers;
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        checkers[i].v = &v;
    bool ok = open_output(&v, err) && check_slots(first, err);
    if (ok) {
        check_original_code(first);
        parallel_for(rw->program.functions.count, 64, check_function, checkers);
    } else {
        error_set(err, input->path, REMEDY, "the self-check cannot read the output: %s",
                  err->cause);
    }
    for (struct checker *c = checkers; c < checkers + WORKER_LIMIT; c++) {
        if (c->fault)
            report_fault(first, c->fault_address, c->fault);
        VECTOR_FREE(&c->runs);
        unwind_table_free(&c->old_rows);
        unwind_table_free(&c->new_rows);
        exceptions_free(&c->old_exceptions);
        exceptions_free(&c->new_exceptions);
    }
    if (ok && first->fault) {
        size_t pieces =
            COUNT_BELOW(v.piece_addresses.items, v.piece_addresses.count, first->fault_address + 1);
        uint64_t place =
            pieces ? function_address(&rw->program, rw->pieces.items[pieces - 1]->function)
                   : first->fault_address;
        ok = FAIL(err, input->path, REMEDY,
                  "the self-check failed for the code at 0x%" PRIx64 " (0x%" PRIx64
                  " in the output): %s",
                  place, first->fault_address, first->fault);
    }
    free(checkers);
    frames_free(&v.frames);
    VECTOR_FREE(&v.piece_addresses);
    bitmap_free(&v.inside_patches);
    return ok;
}
