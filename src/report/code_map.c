#include "report/code_map.h"

#include "base/sort.h"

enum { COLUMNS = 128, ROW_LIMIT = 80, SMALLEST_CELL = 16, PAGE_SIZE = 4096 };

struct span {
    uint64_t start, end;
};

/* The copies are drawn in the rows below the original code, whatever lies between the two. */
struct scale {
    struct span original, copies;
    uint64_t cell_size, original_rows, rows;
};

struct cell {
    double instructions, most;
    size_t hottest;
};

static void widen(struct span *span, struct span more)
{
    bool was_empty = span->start == span->end;
    if (more.start < more.end)
        *span = (struct span){was_empty ? more.start : MINIMUM(span->start, more.start),
                              MAXIMUM(span->end, more.end)};
}

static struct span span_of(const struct function_report *function, bool is_after)
{
    if (is_after && !function->reason)
        return (struct span){function->hot_address, function->hot_address + function->hot_size};
    return (struct span){function->address, function->address + function->size};
}

static uint64_t rows_for(struct span span, uint64_t cell_size)
{
    return (span.end - span.start + cell_size * COLUMNS - 1) / (cell_size * COLUMNS);
}

static struct scale choose_scale(const struct optimize_report *report)
{
    struct scale scale = {.cell_size = SMALLEST_CELL / 2};
    for (size_t i = 0; i < report->functions.count; i++) {
        const struct function_report *function = &report->functions.items[i];
        widen(&scale.original, span_of(function, false));
        if (!function->reason)
            widen(&scale.copies, span_of(function, true));
    }
    do {
        scale.cell_size *= 2;
        scale.original_rows = rows_for(scale.original, scale.cell_size) + 1;
        scale.rows = scale.original_rows + rows_for(scale.copies, scale.cell_size);
    } while (scale.rows > ROW_LIMIT);
    return scale;
}

/* `offset` is in the picture. A function's instructions are spread evenly over it. */
static void paint(struct cell *cells, uint64_t cell_size, uint64_t offset, uint64_t size,
                  uint64_t instructions, size_t function)
{
    for (uint64_t at = offset, stop; at < offset + size; at = stop) {
        struct cell *cell = &cells[at / cell_size];
        stop = MINIMUM(offset + size, (at / cell_size + 1) * cell_size);
        double share = (double)instructions * (double)(stop - at) / (double)size;
        cell->instructions += share;
        if (share > cell->most)
            *cell = (struct cell){cell->instructions, share, function};
    }
}

static void write_picture(struct json *json, const struct optimize_report *report,
                          const struct scale *scale, bool is_after)
{
    struct cell *cells = ALLOCATE(struct cell, scale->rows * COLUMNS);
    u64_vector pages = {0};
    for (size_t i = 0; i < report->functions.count; i++) {
        const struct function_report *function = &report->functions.items[i];
        struct span span = span_of(function, is_after);
        uint64_t offset = is_after && !function->reason
                              ? span.start - scale->copies.start +
                                    scale->original_rows * COLUMNS * scale->cell_size
                              : span.start - scale->original.start;
        paint(cells, scale->cell_size, offset, span.end - span.start, function->instructions, i);
        for (uint64_t at = span.start; at < span.end; at = align_up(at + 1, PAGE_SIZE))
            VECTOR_PUSH(&pages, at / PAGE_SIZE);
    }
    sort_unique(&pages);

    json_begin_object(json, is_after ? "after" : "before");
    json_unsigned(json, "pages", pages.count);
    json_begin_array(json, "cells");
    for (size_t i = 0; i < scale->rows * COLUMNS; i++) {
        if (cells[i].instructions <= 0)
            continue;
        json_unsigned(json, NULL, i);
        json_double(json, NULL, cells[i].instructions);
        json_unsigned(json, NULL, cells[i].hottest);
    }
    json_end_array(json);
    json_end_object(json);
    VECTOR_FREE(&pages);
    free(cells);
}

void write_code_map(struct json *json, const struct optimize_report *report)
{
    struct scale scale = choose_scale(report);
    json_begin_object(json, "map");
    json_unsigned(json, "columns", COLUMNS);
    json_unsigned(json, "rows", scale.rows);
    json_unsigned(json, "cell_size", scale.cell_size);
    write_picture(json, report, &scale, false);
    write_picture(json, report, &scale, true);
    json_end_object(json);
}
