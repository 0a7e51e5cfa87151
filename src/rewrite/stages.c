#include "rewrite/stages.h"

#include "base/clock.h"
#include "base/text.h"
#include "elf/allocator_dependency.h"
#include "rewrite/emit/encode.h"
#include "rewrite/emit/inject.h"
#include "rewrite/emit/jump_tables.h"
#include "rewrite/emit/place.h"
#include "rewrite/emit/relax.h"
#include "rewrite/emit/symbols.h"
#include "rewrite/emit/unwind_sections.h"
#include "verify/verify.h"

#include <malloc.h>
#include <sys/resource.h>

static bool is_listed(struct name_lists lists, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < lists.count; i++)
        for (const char *item = lists.items[i]; *item; item += *item == ',') {
            size_t item_length = strcspn(item, ",");
            if (item_length == length && memcmp(item, name, length) == 0)
                return true;
            item += item_length;
        }
    return false;
}

/* `option` takes the optional stages, or else all of them. */
static bool check_names(struct name_lists lists, const char *option, bool takes_optional,
                        const struct stage *stages, size_t count, struct error *err)
{
    struct buffer choices = {0};
    buffer_printf(&choices, "choose from%s", takes_optional ? "" : " load,");
    for (size_t i = 0; i < count; i++)
        if (stages[i].is_optional || !takes_optional)
            buffer_printf(&choices, " %s,", stages[i].name);
    choices.data[choices.size - 1] = '\0';
    bool ok = true;
    for (size_t i = 0; ok && i < lists.count; i++) {
        char *list = copy_string(lists.items[i]), *rest = list;
        for (const char *name; ok && (name = strsep(&rest, ","));) {
            ok = !takes_optional && strcmp(name, "load") == 0;
            for (size_t k = 0; k < count; k++)
                ok |=
                    strcmp(stages[k].name, name) == 0 && (stages[k].is_optional || !takes_optional);
            if (!ok)
                error_set(err, NULL, (const char *)choices.data, "%s does not take '%s'", option,
                          name);
        }
        free(list);
    }
    buffer_free(&choices);
    return ok;
}

static uint64_t peak_memory(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss << 10;
}

void report_stage(const struct rewrite *rw, const struct stage *stage, double start)
{
    struct buffer text = {0};
    if (rw->settings->times_stages)
        buffer_printf(&text, "%9.3f s  %-24s %s at most so far\n", monotonic_seconds() - start,
                      stage->name, byte_size(peak_memory()).text);
    if (is_listed(rw->settings->dumped_stages, stage->name)) {
        buffer_printf(&text, "After %s:\n", stage->name);
        stage->dump(rw, &text);
    }
    if (text.size > 0) {
        buffer_u8(&text, 0);
        tell_progress_end(rw->listener);
        tell_verbatim(rw->listener, (const char *)text.data);
    }
    buffer_free(&text);
}

static void release_memory(const struct rewrite *rw)
{
    spill_end_batch(rw->block_spill);
    spill_end_batch(rw->output_spill);
    if (rw->output_spill)
        malloc_trim(0);
}

bool run_stages(struct rewrite *rw, const struct stage *stages, size_t count, struct error *err)
{
    if (!check_names(rw->settings->disabled_passes, "--disable-pass", true, stages, count, err) ||
        !check_names(rw->settings->dumped_stages, "--dump-after", false, stages, count, err))
        return false;
    for (const struct stage *stage = stages; stage < stages + count; stage++) {
        if (is_listed(rw->settings->disabled_passes, stage->name))
            continue;
        double start = monotonic_seconds();
        if (stage->pass)
            stage->pass(&rw->plan);
        else if (!stage->run(rw, err))
            return false;
        release_memory(rw);
        report_stage(rw, stage, start);
    }
    return true;
}

bool run_cfg(struct rewrite *rw, struct error *err)
{
    (void)err;
    /* The passes that optimize go from function to function along calls, so not in batches. */
    build_spilled_cfgs(&rw->cfgs, &rw->binary, &rw->selection.functions, rw->profile,
                       rw->profile ? NULL : rw->block_spill);
    return true;
}

/* No later stage asks what refers to an address, so the bitmaps for that are freed. */
bool run_measure(struct rewrite *rw, struct error *err)
{
    (void)err;
    binary_free_references(&rw->binary);
    decoded_references_free(&rw->cfgs.references);
    /* From here on, only the hooks of a counting copy need relocations. */
    if (!is_instrumenting(&rw->plan))
        VECTOR_FREE(&rw->binary.relocations);
    if (!rw->emitter.plan)
        emitter_start(&rw->emitter, &rw->plan, &rw->output);
    measure_fragments(&rw->emitter);
    rw->plan.sizes = &rw->emitter.placed;
    return true;
}

bool run_place(struct rewrite *rw, struct error *err)
{
    if (!begin_output(&rw->emitter, rw->output_spill, err))
        return false;
    if (rw->makes_debug_file)
        separate_output_begin(&rw->output.debug, &rw->binary.debug.image,
                              rw->debug_destination ? basename(rw->debug_destination) : NULL);
    u32_vector out_of_reach = {0};
    for (; !place_fragments(&rw->emitter, &out_of_reach); out_of_reach.count = 0)
        drop_copies(&rw->plan, &out_of_reach, REASON_OUT_OF_REACH);
    VECTOR_FREE(&out_of_reach);
    if (is_instrumenting(&rw->plan))
        return add_runtime(&rw->emitter, rw->pattern, err);
    place_jump_tables(&rw->emitter, 0);
    return true;
}

bool run_encode(struct rewrite *rw, struct error *err)
{
    write_jump_tables(&rw->emitter);
    return encode_code(&rw->emitter, err) && add_unwind_sections(&rw->emitter, err);
}

bool run_symbols(struct rewrite *rw, struct error *err)
{
    return add_symbols_and_debug_info(&rw->emitter, rw->debug_destination,
                                      rw->settings->debug_listener ?: rw->listener, err);
}

/* The self-check must not depend on the earlier stages, so their data is freed first. */
bool run_finish(struct rewrite *rw, struct error *err)
{
    const char *allocator_path = rw->settings->allocator_path;
    if (allocator_path && !add_allocator_dependency(&rw->output, allocator_path, err))
        return false;
    emitter_free(&rw->emitter);
    plan_free(&rw->plan);
    cfgs_free(&rw->cfgs);
    spill_close(rw->block_spill);
    rw->block_spill = NULL;
    extension_finish(&rw->output);
    return true;
}

bool run_verify(struct rewrite *rw, struct error *err)
{
    const struct image *input = &rw->binary.image;
    return self_check((struct elf_bytes){input->path, input->data, input->size, &input->symtab},
                      (struct elf_bytes){input->path, rw->output.data, rw->output.size, NULL},
                      rw->output_spill, err);
}
