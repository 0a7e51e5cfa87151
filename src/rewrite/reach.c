#include "rewrite/reach.h"

#include "base/text.h"
#include "inject/descriptor.h"
#include "profile/edges/raw.h"
#include "rewrite/emit/counter_map.h"
#include "rewrite/emit/relax.h"
#include "rewrite/load/refusals.h"
#include "rewrite/passes/passes.h"

#include <inttypes.h>

static bool refuse(const struct image *image, uint64_t code_size, struct error *err)
{
    return FAIL(err, image->path,
                "profile it with perf, as `hone tune --sample` does, or count a part of it with "
                "--only",
                "its %s of code is too much to count: only %s is left of the 2 GiB that 32-bit "
                "distances reach",
                byte_size(code_size).text, byte_size(room_in_reach(image)).text);
}

static uint64_t size_of_code(const struct image *image)
{
    uint64_t size = 0;
    for (uint32_t i = 1; i < image->section_count; i++)
        size += section_is_code(&image->sections[i]) ? image->sections[i].sh_size : 0;
    return size;
}

bool check_room_for_counting(const char *path, const void *data, size_t size,
                             const struct rewrite_settings *settings, struct error *err)
{
    struct image image;
    struct error reported_by_loading;
    if (settings->only.count || settings->skip.count || settings->has_function_limit ||
        !image_parse(&image, path, data, size, &reported_by_loading))
        return true;
    return size_of_code(&image) / 2 <= room_in_reach(&image) ||
           !check_rewritable(&image, &reported_by_loading) ||
           refuse(&image, size_of_code(&image), err);
}

/* The runtime with its state, the program headers, and the gaps that align the segments. */
enum { FIXED_SIZE = RUNTIME_SLOT + (384 << 10) };

/* Unwind tables and veneers are written only once addresses are known, so those are estimates. */
static uint64_t size_of_copy(const struct emitter *e, const struct planned_function *function)
{
    enum { FRAME_SIZE = 32, CODE_PER_FRAME_BYTE = 8, CODE_PER_VENEER_BYTE = 8 };
    const struct cfg *cfg = function->cfg;
    uint64_t size = 0;
    for (unsigned i = 0; i < function->fragment_count; i++) {
        uint64_t code = fragment_size(e, &function->fragments[i]);
        const struct fde *fde = original_fde(e, &function->fragments[i]);
        size += code + (e->binary->arch->short_reach ? code / CODE_PER_VENEER_BYTE : 0);
        if (fde)
            size +=
                FRAME_SIZE + fde->program_size + (fde->lsda ? 3 : 1) * code / CODE_PER_FRAME_BYTE;
    }
    for (uint32_t i = 0; i < cfg->table_site_count; i++) {
        const struct jump_table *table = &cfg->tables[cfg->table_sites[i].table];
        size += (table->count + UINT64_C(1)) * table->new_format.entry_size;
    }
    return size;
}

/* The new unwind tables repeat the old. */
static uint64_t room_for_copies(const struct binary *binary)
{
    const Elf64_Shdr *frames = image_section(&binary->image, ".eh_frame");
    uint64_t room = room_in_reach(&binary->image);
    uint64_t fixed = FIXED_SIZE + (frames ? frames->sh_size : 0) + 16 * binary->frames.fdes.count;
    return room - MINIMUM(room, fixed);
}

/* How many of the copied functions fit. Counters are taken to be spread evenly over the code. */
static size_t count_in_reach(const struct emitter *e)
{
    const struct plan *plan = e->plan;
    struct raw_head head;
    memcpy(&head, e->profile_head.data, sizeof head);
    uint64_t copies = 0, room = room_for_copies(e->binary);
    for (size_t i = 0; i < plan->copied.count; i++)
        copies += size_of_copy(e, &plan->functions[plan->copied.items[i]]);
    uint64_t needed = copies + raw_slot_size(&head) + e->profile_head.size;
    if (needed <= room)
        return plan->copied.count;
    /* Calls to the dropped functions need checks for a fork. Aiming lower saves a round. */
    double left = 0.94 * (double)copies * (double)room / (double)needed;
    size_t count = 0;
    while (count < plan->copied.count &&
           (left -= (double)size_of_copy(e, &plan->functions[plan->copied.items[count]])) >= 0)
        count++;
    return count;
}

static void keep_first_copies(struct rewrite *rw, size_t count)
{
    u32_vector dropped = {0};
    VECTOR_APPEND(&dropped, rw->plan.copied.items + count, rw->plan.copied.count - count);
    drop_copies(&rw->plan, &dropped, REASON_OUT_OF_REACH);
    VECTOR_FREE(&dropped);
    rw->plan.fragments.count = 0;
    list_fragments(&rw->plan);
    add_fork_checks(&rw->plan);
    emitter_free(&rw->emitter);
    emitter_start(&rw->emitter, &rw->plan, &rw->output);
    write_counter_map(&rw->emitter);
    measure_fragments(&rw->emitter);
}

bool run_reach(struct rewrite *rw, struct error *err)
{
    const struct image *image = &rw->binary.image;
    const u32_vector *copied = &rw->plan.copied;
    size_t wanted = copied->count;
    uint64_t first_dropped = 0;
    for (size_t count; (count = count_in_reach(&rw->emitter)) < copied->count;) {
        if (count == 0)
            return refuse(image, size_of_code(image), err);
        first_dropped = planned_address(&rw->plan.functions[copied->items[count]]);
        keep_first_copies(rw, count);
    }
    if (first_dropped)
        tell_warning(rw->listener,
                     "%s: only %zu of %zu functions get counters, as more would outgrow the 2 GiB "
                     "that 32-bit distances reach. Count the rest in another copy, with --only "
                     "0x%" PRIx64 "-, and optimize with the profiles of both",
                     image->path, copied->count, wanted, first_dropped);
    return true;
}
