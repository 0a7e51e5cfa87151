/* Reads the input as .eh_frame and as an exception table. What reads well is written, and must read
 * back the same. */
#include "fuzz.h"

#include "dwarf/exceptions.h"
#include "dwarf/frames_write.h"
#include "dwarf/unwind.h"

#include <assert.h>

enum { ADDRESS = 0x100000, NEW_ADDRESS = 0x200000, FUNCTION = 0x1000 };

static void round_trip_rows(const struct cie *cie, const struct fde *fde)
{
    struct unwind_table table = {0}, again = {0};
    struct buffer program = {0};
    struct unwind_writer writer = {.out = &program, .table = &table, .cie = cie};
    if (unwind_add_rows(&table, cie, fde, &writer.current)) {
        for (size_t i = 0; i < table.rows.count; i++)
            unwind_write_state(&writer, (uint32_t)(table.rows.items[i].address - fde->start),
                               &table.rows.items[i]);
        struct fde written = *fde;
        written.program = program.data;
        written.program_size = (uint32_t)program.size;
        bool is_read = unwind_add_rows(&again, cie, &written, &writer.current);
        assert(is_read);
        for (size_t i = 0; i < table.rows.count; i++) {
            uint64_t address = table.rows.items[i].address;
            assert(unwind_rows_equal(&table, unwind_row_at(&table, address), &again,
                                     unwind_row_at(&again, address)));
        }
    }
    buffer_free(&program);
    unwind_table_free(&table);
    unwind_table_free(&again);
}

static void round_trip_frames(const struct frames *frames)
{
    struct buffer section = {0}, index = {0};
    struct frames again = {0};
    struct error err;
    if (frames_write(&(struct frames){0}, frames, NEW_ADDRESS, &section, ADDRESS, &index)) {
        bool is_read = frames_read(&again, section.data, section.size, NEW_ADDRESS, "output", &err);
        assert(is_read && again.fdes.count == frames->fdes.count);
        for (size_t i = 0; i < again.fdes.count; i++) {
            const struct fde *a = &frames->fdes.items[i], *b = &again.fdes.items[i];
            assert(a->start == b->start && a->size == b->size && a->lsda == b->lsda);
        }
    }
    frames_free(&again);
    buffer_free(&section);
    buffer_free(&index);
}

static void round_trip_exceptions(const struct exception_table *table)
{
    struct buffer out = {0};
    u32_vector pointers = {0};
    struct exception_table again = {0};
    exceptions_write(&out, table, &table->sites, FUNCTION, &pointers);
    exceptions_relocate(out.data, NEW_ADDRESS, pointers.items, pointers.count);
    if (exceptions_read(&again, cursor_make(out.data, out.size), NEW_ADDRESS, FUNCTION))
        assert(again.sites.count == table->sites.count);
    exceptions_free(&again);
    VECTOR_FREE(&pointers);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct frames frames = {0};
    struct error err;
    if (frames_read(&frames, data, size, ADDRESS, "input", &err)) {
        for (size_t i = 0; i < frames.fdes.count; i++)
            round_trip_rows(&frames.cies.items[frames.fdes.items[i].cie], &frames.fdes.items[i]);
        round_trip_frames(&frames);
    }
    frames_free(&frames);

    struct exception_table table = {0};
    if (exceptions_read(&table, cursor_make(data, size), ADDRESS, FUNCTION))
        round_trip_exceptions(&table);
    exceptions_free(&table);
    return 0;
}
