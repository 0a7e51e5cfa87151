/* Runs the checks in order, and gathers what the workers found. */
#include "base/sort.h"
#include "elf/sections.h"
#include "verify/checker.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static bool comes_first(const struct violation *held, uint64_t address)
{
    return !held->text[0] || address < held->address;
}

bool violate(struct checker *c, enum verify_rule rule, uint64_t address, const char *format, ...)
{
    bool is_fold = c->met_bad_fold;
    struct violation *violation = &c->violations[is_fold ? VERIFY_TABLES_AND_FOLDING : rule];
    c->met_bad_fold = false;
    if (!comes_first(violation, address))
        return false;
    struct map_range range;
    violation->address = address;
    violation->origin =
        find_range(c, address, &range)
            ? (range.return_to ? range.return_to - 1 : range_origin_of(&range, address))
        : old_code_at(c->v, address).size ? address
                                          : 0;
    va_list arguments;
    va_start(arguments, format);
    if (is_fold)
        strcpy(violation->text,
               "control goes to the copy of a function that differs from the original's");
    else
        vsnprintf(violation->text, sizeof violation->text, format, arguments);
    va_end(arguments);
    return false;
}

enum verify_rule first_violated_rule(const struct verdict *verdict)
{
    enum verify_rule rule = VERIFY_COPIES;
    while (rule < VERIFY_RULE_COUNT && !verdict->violations[rule].text[0])
        rule++;
    return rule;
}

static const Elf64_Shdr *loaded_section(const struct image *image, const char *name)
{
    const Elf64_Shdr *section = image_section(image, name);
    return section && section->sh_type == SHT_PROGBITS && (section->sh_flags & SHF_ALLOC) &&
                   section->sh_size > 0 &&
                   image_is_constant(image, section->sh_addr, section->sh_size)
               ? section
               : NULL;
}

static bool find_added_sections(struct verifier *v, struct error *err)
{
    const struct image *output = &v->output;
    const Elf64_Shdr *text = loaded_section(output, SECTION_CODE);
    const Elf64_Shdr *constants = loaded_section(output, SECTION_CONSTANTS);
    const Elf64_Shdr *runtime = loaded_section(output, SECTION_RUNTIME);
    if (image_section(&v->input, SECTION_CODE))
        return FAIL(err, v->input.path, "name the original first, and then hone's output",
                    "it is hone's output, not an original");
    if (!image_section(output, SECTION_CODE))
        return FAIL(err, output->path, "name the original first, and then hone's output",
                    image_has_section_headers(output)
                        ? "it is not hone's output"
                        : "it has no section headers, and so no address map");
    if (!text)
        return FAIL(err, output->path, "copy or write it again",
                    "its section " SECTION_CODE " is not loaded as read-only code");
    v->new_text = (struct code){output->data + text->sh_offset, text->sh_addr, text->sh_size};
    if (constants)
        v->constants =
            (struct address_span){constants->sh_addr, constants->sh_addr + constants->sh_size};
    v->verdict->is_counting = runtime != NULL;
    v->runtime.address = runtime ? runtime->sh_addr : 0;
    return true;
}

static bool open_files(struct verifier *v, struct elf_bytes original, struct elf_bytes output,
                       struct error *err)
{
    if (!image_parse(&v->input, original.path, original.data, original.size, err) ||
        !image_parse(&v->output, output.path, output.data, output.size, err))
        return false;
    if (original.symbols)
        v->input.symtab = *original.symbols;
    v->arch = arch_for(&v->input, err);
    if (!v->arch || !find_added_sections(v, err))
        return false;
    if (v->output.header->e_machine != v->arch->elf_machine)
        return FAIL(err, output.path, "name the original that it was made from",
                    "it is for another architecture than %s", original.path);
    v->patterns = v->arch->elf_machine == EM_X86_64 ? &patterns_x86_64 : &patterns_aarch64;
    for (uint32_t i = 0; i < v->input.segment_count; i++) {
        struct code code = executable_code_at(&v->input, v->input.segments[i].p_vaddr);
        if (code.size > v->old_text.size)
            v->old_text = code;
    }
    v->inside_patches = bitmap_make(v->input.code_start, v->input.code_end);
    return load_address_map(v, err) &&
           read_relocations(&v->input, &v->arch->relocation_types, &v->relocations, err) &&
           read_input_frames(v, err);
}

static bool check_range(struct checker *c, const struct map_range *range)
{
    switch (range->kind) {
    case RANGE_COPIED:
        return check_copied_range(c, range);
    case RANGE_ADDED:
        return check_added_range(c, range);
    case RANGE_TABLE_LOAD:
        return check_table_range(c, range);
    default:
        return check_guard_range(c, range);
    }
}

static void check_fragment(void *context, size_t index, unsigned worker)
{
    struct checker *c = (struct checker *)context + worker;
    const struct verifier *v = c->v;
    const map_range_vector *ranges = &c->unpacked[0].ranges;
    unpack_fragment(c, &v->fragments.items[index]);
    spill_visit(v->spill, c->fragment.end - c->fragment.start);
    VECTOR_RESET(&c->stack_changes, 0);
    VECTOR_RESET(&c->is_fallen_into, ranges->count);
    c->branches.count = 0;
    c->follows_call = false;
    if (ranges->count == 0) {
        violate(c, VERIFY_COPIES, c->fragment.start, "the address map is malformed");
        return;
    }
    for (size_t i = 0; i < ranges->count; i++) {
        c->met_bad_fold = false;
        if (!check_range(c, &ranges->items[i])) {
            c->has_unchecked_code = true;
            return;
        }
    }
    c->met_bad_fold = false;
    c->code_bytes += c->fragment.end - c->fragment.start;
    check_gap(c,
              (struct address_span){c->fragment.end, index + 1 < v->fragments.count
                                                         ? v->fragments.items[index + 1].address
                                                         : v->new_text.address + v->new_text.size});
    if (v->has_new_frames)
        check_unwind_rules(c);
}

static void check_whole_file(void *context, size_t index, unsigned worker)
{
    struct checker *c = (struct checker *)context + worker;
    if (index == 0)
        check_edits(c);
    else
        c->v->has_new_frames = check_unwind_index(c);
    c->met_bad_fold = false;
}

static void run_checks(struct verifier *v, struct checker *checkers)
{
    bool has_same_memory = check_headers(checkers);
    if ((v->verdict->is_counting && !check_runtime(checkers)) || !has_same_memory)
        return;
    parallel_for(2, 1, check_whole_file, checkers);
    check_gap(checkers,
              (struct address_span){v->new_text.address,
                                    v->fragments.count ? v->fragments.items[0].address
                                                       : v->new_text.address + v->new_text.size});
    parallel_for(v->fragments.count, 64, check_fragment, checkers);
    /* Each table ends where the next begins, so all of them have to be known. */
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        if (checkers[i].has_unchecked_code)
            return;
    check_tables(checkers);
}

static void free_frame(struct frame_state *frame)
{
    unwind_table_free(&frame->rules);
    exceptions_free(&frame->exceptions);
}

static void finish_checker(struct checker *c, struct verdict *verdict)
{
    for (unsigned rule = 0; rule < VERIFY_RULE_COUNT; rule++)
        if (c->violations[rule].text[0] &&
            comes_first(&verdict->violations[rule], c->violations[rule].address))
            verdict->violations[rule] = c->violations[rule];
    verdict->counters += c->counters;
    verdict->code_bytes += c->code_bytes;
    for (unsigned i = 0; i < CACHED_FRAGMENTS; i++)
        VECTOR_FREE(&c->unpacked[i].ranges);
    VECTOR_FREE(&c->stack_changes);
    VECTOR_FREE(&c->is_fallen_into);
    VECTOR_FREE(&c->branches);
    table_free(&c->equal_pairs);
    VECTOR_FREE(&c->pending_pairs);
    free_frame(&c->new_frame);
    free_frame(&c->old_frames[0]);
    free_frame(&c->old_frames[1]);
    VECTOR_FREE(&c->table_uses);
    listing_free(&c->nearby);
    listing_free(&c->function);
    VECTOR_FREE(&c->materialized);
}

static void free_verifier(struct verifier *v)
{
    bitmap_free(&v->runtime.used);
    VECTOR_FREE(&v->relocations);
    for (size_t i = 0; i < v->map_frames.count; i++)
        buffer_free(&v->map_frames.items[i]);
    VECTOR_FREE(&v->map_frames);
    VECTOR_FREE(&v->fragments);
    VECTOR_FREE(&v->fragments_below);
    frames_free(&v->old_frames);
    frames_free(&v->new_frames);
    bitmap_free(&v->inside_patches);
    pthread_mutex_destroy(&v->lock);
    VECTOR_FREE(&v->function_symbols);
    VECTOR_FREE(&v->materialized);
    free(v);
}

static bool verify(struct elf_bytes original, struct elf_bytes output, struct spill *spill,
                   struct verdict *verdict, struct error *err)
{
    struct verifier *v = ALLOCATE(struct verifier, 1);
    *verdict = (struct verdict){0};
    v->verdict = verdict;
    v->spill = spill;
    pthread_mutex_init(&v->lock, NULL);
    bool ok = open_files(v, original, output, err);
    if (ok) {
        struct checker *checkers = ALLOCATE(struct checker, WORKER_LIMIT);
        for (unsigned i = 0; i < WORKER_LIMIT; i++)
            checkers[i].v = v;
        run_checks(v, checkers);
        for (unsigned i = 0; i < WORKER_LIMIT; i++)
            finish_checker(&checkers[i], verdict);
        verdict->fragments = v->fragments.count;
        free(checkers);
    }
    free_verifier(v);
    return ok;
}

bool verify_files(struct elf_bytes original, struct elf_bytes output, struct verdict *verdict,
                  struct error *err)
{
    return verify(original, output, NULL, verdict, err);
}

bool self_check(struct elf_bytes original, struct elf_bytes output, struct spill *spill,
                struct error *err)
{
    static const char REMEDY[] =
        "this is a fault in hone: please report it. Meanwhile --skip can leave the function out";
    struct verdict verdict;
    struct error cause;
    if (!verify(original, output, spill, &verdict, &cause))
        return FAIL(err, original.path, REMEDY, "the self-check cannot read the output: %s",
                    cause.cause);
    enum verify_rule rule = first_violated_rule(&verdict);
    if (rule == VERIFY_RULE_COUNT)
        return true;
    const struct violation *violation = &verdict.violations[rule];
    if (!violation->origin)
        return FAIL(err, original.path, "this is a fault in hone: please report it",
                    "the self-check failed at 0x%" PRIx64 " in the output: %s", violation->address,
                    violation->text);
    return FAIL(err, original.path, REMEDY,
                "the self-check failed for the code at 0x%" PRIx64 " (0x%" PRIx64
                " in the output): %s",
                violation->origin, violation->address, violation->text);
}
