#include "profile/llvm/slot.h"

#include "llvm/inherited_format.h"
#include "llvm/value_data.h"

static bool read_mark(const struct llvm_raw *raw, struct slot_mark *mark)
{
    const uint8_t *padding = raw->records.data + raw->records.size;
    if (raw->source.big_endian || (size_t)(raw->counters.data - padding) < sizeof *mark)
        return false;
    memcpy(mark, padding, sizeof *mark);
    return is_slot_mark(mark);
}

bool llvm_is_placeholder(const struct llvm_raw *raw)
{
    struct slot_mark mark;
    return read_mark(raw, &mark) && mark.log_offset == 0;
}

static void recover_values(const struct llvm_raw *raw, struct cursor values,
                           const struct value_node *nodes, uint32_t node_count,
                           struct buffer *recovered)
{
    struct value_sum sum = {
        .records = raw->records.data,
        .record_count = raw->record_count,
        .record_size = raw->format.size,
        .site_counts_offset = raw->format.site_counts,
        .kind_count = raw->format.kind_count,
        .old = cursor_here(&values),
        .old_size = cursor_left(&values),
        .nodes = nodes,
        .node_count = node_count,
        .site_count = SIZE_MAX,
    };
    size_t old_values = 0;
    if (!walk_value_blocks(&sum, &old_values))
        return; /* the reader proper says what is wrong */
    size_t empty_size = 0;
    sum.site_count = 0;
    for (size_t i = 0; i < sum.record_count; i++) {
        empty_size += 8;
        for (unsigned kind = 0; kind < sum.kind_count; kind++) {
            sum.site_count += record_sites(&sum, i, kind);
            empty_size += value_kind_size(record_sites(&sum, i, kind));
        }
    }
    sum.room = old_values + node_count;
    sum.out = buffer_extend(recovered, empty_size + sum.room * sizeof(struct value_pair));
    sum.scratch = ALLOCATE(uint32_t, sum.site_count + node_count);
    recovered->size = sum_value_data(&sum) ? sum.size : 0;
    free(sum.scratch);
}

bool llvm_read_slot(struct llvm_raw *raw, struct cursor values, struct buffer *recovered,
                    struct error *err)
{
    struct slot_mark mark;
    if (!read_mark(raw, &mark))
        return true;
    const uint8_t *padding = raw->records.data + raw->records.size;
    if (mark.processes.finished > mark.processes.started || mark.log_capacity > UINT32_MAX ||
        !range_fits(mark.log_offset, mark.log_capacity * sizeof(struct value_node),
                    (size_t)(raw->counters.data - raw->start)))
        return DAMAGED(err, raw->source.file, padding, "the runtime's mark contradicts itself");
    if (mark.size > (size_t)(values.data + values.size - raw->start))
        return DAMAGED(err, raw->source.file, values.data + values.size,
                       "the file ends before its last profile does");
    raw->unfinished =
        (struct llvm_unfinished){mark.processes.started - mark.processes.finished, mark.identity,
                                 mark.processes.owner, mark.processes.is_program};
    if (mark.log_capacity == 0 || mark.log_base != (size_t)(cursor_here(&values) - raw->start))
        return true;

    /* A copy, as the process may still be running. */
    struct value_node first;
    memcpy(&first, raw->start + mark.log_offset, sizeof first);
    uint32_t count = log_length(&first, mark.log_capacity);
    struct value_node *nodes = ALLOCATE(struct value_node, count);
    memcpy(nodes, raw->start + mark.log_offset, count * sizeof *nodes);
    if (log_has_counts(nodes, count))
        recover_values(raw, values, nodes, count, recovered);
    free(nodes);
    return true;
}

bool llvm_withdraw_inherited(struct llvm_raw *raw, struct error *err)
{
    struct slot_mark mark;
    if (!read_mark(raw, &mark) || mark.version != SLOT_VERSION_WITH_INHERITED)
        return true;
    const uint8_t *start = raw->records.data + raw->records.size + sizeof mark;
    size_t counter_count = raw->counters.size / 8;
    if (llvm_raw_counter_size(raw) != 8 || raw->format.pointer_size != 8 || (uintptr_t)start % 8 ||
        inherited_counts_size(raw->record_count, counter_count) >
            (size_t)(raw->counters.data - start))
        return DAMAGED(err, raw->source.file, start,
                       "a forked child's inherited counts do not fit");
    const struct inherited_counts *inherited = (const void *)start;
    if (!inherited->is_pending)
        return true;
    raw->own_counters = ALLOCATE(uint64_t, counter_count);
    memcpy(raw->own_counters, raw->counters.data, raw->counters.size);
    withdraw_inherited(&(struct slot_counters){raw->records.data, raw->record_count,
                                               raw->format.size, raw->format.counter_count,
                                               raw->own_counters, counter_count},
                       inherited);
    raw->counters.data = (const uint8_t *)raw->own_counters;
    return true;
}
