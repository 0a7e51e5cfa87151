#include "counts.h"

#include "image.h"
#include "store/memory.h"
#include "store/store.h"

#include <sys/auxv.h>
#include <sys/mman.h>

enum combining {
    ADD_WORDS,
    CLEAR_BITS, /* one-byte counters start as 0xff */
    SET_BITS,
};

struct area {
    struct span section;

    enum combining combining;
    uint8_t *baseline;   /* NULL if the slot was found without counts, or is not mapped */
    uint8_t *remembered; /* committed since the last reset; may be NULL */
};

enum { COUNTERS, BITMAP, AREA_COUNT, CHUNK = 4096, LARGE = 1 << 19 };

static struct area areas[AREA_COUNT];
static unsigned area_count;
static bool mapped;

void counts_start(void)
{
    counts_need_baseline |= module.inherits_counts;
    areas[area_count++] =
        (struct area){.section = module.counters,

                      .combining = module_counter_size() == 1 ? CLEAR_BITS : ADD_WORDS};
    if (module.bitmap.size)
        areas[area_count++] = (struct area){.section = module.bitmap, .combining = SET_BITS};
}

static size_t offset_in(const struct plan *plan, const struct area *area)
{
    return area == &areas[COUNTERS] ? plan->counters : plan->bitmap;
}

static size_t chunk_size(size_t size, size_t at)
{
    return size - at < CHUNK ? size - at : CHUNK;
}

/* Adds what `from` has over `baseline`, which may be NULL. Bits do not tell who set them, so they
 * all count. Writes only what changes, and atomically: threads may be counting in `to`. */
static void add(enum combining combining, uint8_t *to, const uint8_t *from, const uint8_t *baseline,
                size_t size)
{
    for (size_t at = 0; combining != ADD_WORDS && at < size; at++) {
        if (combining == CLEAR_BITS && (to[at] & ~from[at]))
            __atomic_fetch_and(&to[at], from[at], __ATOMIC_RELAXED);
        else if (combining == SET_BITS && (from[at] & ~to[at]))
            __atomic_fetch_or(&to[at], from[at], __ATOMIC_RELAXED);
    }
    for (size_t chunk = 0; combining == ADD_WORDS && chunk < size; chunk += CHUNK) {
        size_t end = chunk + chunk_size(size, chunk);
        if (is_all_zero(from + chunk, end - chunk))
            continue;
        for (size_t at = chunk; at < end; at += 8) {
            uint64_t count = word_at(from + at), below = baseline ? word_at(baseline + at) : 0;
            if (count > below)
                __atomic_fetch_add((uint64_t *)(to + at), count - below, __ATOMIC_RELAXED);
        }
    }
}

/* Makes `to` equal to `from`, or with NULL, to no counts. Pages that are equal stay untouched. */
static void assign(const struct area *area, uint8_t *to, const uint8_t *from)
{
    for (size_t at = 0; at < area->section.size; at += CHUNK) {
        size_t size = chunk_size(area->section.size, at);
        if (from && memcmp(to + at, from + at, size) != 0)
            memcpy(to + at, from + at, size);
        else if (!from && area->combining == CLEAR_BITS)
            memset(to + at, 0xff, size);
        else if (!from && !is_all_zero(to + at, size))
            memset(to + at, 0, size);
    }
}

/* If memory runs out there is no baseline, and a reset reaches the counts of earlier processes. */
static uint8_t *make_baseline(const struct area *area, uint8_t *image)
{
    uint8_t *baseline = take_pages(area->section.size);
    const uint8_t *counts = image + offset_in(&slot_plan, area);
    if (baseline && area->section.size > LARGE)
        madvise(baseline, area->section.size, MADV_HUGEPAGE);
    for (size_t at = 0; baseline && at < area->section.size; at += CHUNK)
        if (!is_all_zero(counts + at, chunk_size(area->section.size, at)))
            memcpy(baseline + at, counts + at, chunk_size(area->section.size, at));
    return baseline;
}

static void replace(const struct area *area, uint8_t **copy, uint8_t *value)
{
    return_pages(*copy, area->section.size);
    *copy = value;
}

static void make_private(const struct area *area)
{
    system_map_zeros(area->section.start, area->section.size);
    if (area->combining == CLEAR_BITS)
        assign(area, area->section.start, NULL);
}

/* Puts the slot, or private memory without counts, behind the sections. */
static int attach(uint8_t *to, int fd, uint64_t offset, uint8_t **baselines)
{
    int error = 0;
    mapped = to && module.can_map;
    for (struct area *area = areas; area < areas + area_count; area++) {
        if (mapped && !error)
            error = store_map_over(area->section.start, area->section.size, fd,
                                   offset + offset_in(&slot_plan, area));
    }
    mapped &= !error;
    for (struct area *area = areas; area < areas + area_count; area++) {
        if (!mapped && module.can_map)
            make_private(area);
        if (!mapped)
            replace(area, &baselines[area - areas], NULL);
    }
    return error;
}

static void make_baselines(uint8_t *to, uint8_t **baselines)
{
    for (struct area *area = areas; area < areas + area_count; area++) {
        if (to && counts_need_baseline && module.can_map && image_mark(to)->processes.started > 1)
            baselines[area - areas] = make_baseline(area, to);
    }
}

/* Reads, from the kernel's page map, which of some private pages have been written to. */
static bool find_written(int page_map, uint8_t *start, size_t count, uint64_t *written)
{
    enum { PRESENT = 63, SWAPPED = 62, FROM_FILE = 61 };
    uint64_t position = (uintptr_t)start / getauxval(AT_PAGESZ) * sizeof *written;
    /* An emulator's map may be of other addresses; then this write does not show. */
    __atomic_fetch_add((volatile uint8_t *)start, 0, __ATOMIC_SEQ_CST);
    if (store_read(page_map, written, count * sizeof *written, position) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        written[i] =
            (written[i] >> SWAPPED | (written[i] >> PRESENT & ~(written[i] >> FROM_FILE))) & 1;
    return written[0];
}

/* At start-up a large section has hardly been touched, and reading it all would be most of the
 * time that the runtime takes. */
static void add_private(const struct area *area, uint8_t *to)
{
    enum { BATCH = 256 };
    size_t page = getauxval(AT_PAGESZ), size = area->section.size;
    int page_map = size > LARGE ? system_open("/proc/self/pagemap", 0) : -1;
    for (size_t first = 0; first < size; first += BATCH * page) {
        uint64_t written[BATCH];
        bool known =
            page_map >= 0 && find_written(page_map, area->section.start + first, BATCH, written);
        for (size_t i = 0, at = first; i < BATCH && at < size; i++, at += page)
            if (!known || written[i])
                add(area->combining, to + at, area->section.start + at, NULL,
                    size - at < page ? size - at : page);
    }
    if (page_map >= 0)
        system_close(page_map);
}

int counts_move(const struct slot *from, const struct slot *to, int fd)
{
    bool was_mapped = mapped;
    if (!was_mapped && !(to->image && module.can_map))
        return 0;
    uint8_t *baselines[AREA_COUNT] = {0};
    make_baselines(to->image, baselines);
    for (struct area *area = areas; area < areas + area_count; area++) {
        if (!was_mapped)
            add_private(area, to->image + offset_in(&slot_plan, area));
    }
    int error = attach(to->image, fd, to->offset, baselines);
    for (struct area *area = areas; area < areas + area_count; area++) {
        if (was_mapped) {
            add(area->combining, area->section.start, from->image + offset_in(&from->plan, area),
                area->baseline, area->section.size);
            assign(area, from->image + offset_in(&from->plan, area), area->baseline);
        }
        replace(area, &area->baseline, baselines[area - areas]);
    }
    return error;
}

int counts_restart(const struct slot *to, int fd)
{
    uint8_t *baselines[AREA_COUNT] = {0};
    make_baselines(to->image, baselines);
    int error = attach(to->image, fd, to->offset, baselines);
    for (struct area *area = areas; area < areas + area_count; area++) {
        if (!module.can_map)
            assign(area, area->section.start, NULL);
        replace(area, &area->baseline, baselines[area - areas]);
        replace(area, &area->remembered, NULL);
    }
    return error;
}

void counts_commit(uint8_t *image, bool remember)
{
    for (struct area *area = areas; area < areas + area_count; area++) {
        size_t size = area->section.size;
        if (remember && counts_need_baseline && !area->remembered &&
            (area->remembered = take_pages(size)))
            assign(area, area->remembered, NULL);
        if (remember && area->remembered)
            add(area->combining, area->remembered, area->section.start, area->baseline, size);
        if (mapped && remember) {
            replace(area, &area->baseline, make_baseline(area, image));
        } else if (!mapped) {
            if (image)
                add(area->combining, image + offset_in(&slot_plan, area), area->section.start, NULL,
                    size);
            assign(area, area->section.start, NULL);
        }
    }
}

void counts_reset(void)
{
    for (struct area *area = areas; area < areas + area_count; area++) {
        assign(area, area->section.start, area->baseline);
        replace(area, &area->remembered, NULL);
    }
}

void counts_copy(uint8_t *counters, uint8_t *bitmap)
{
    for (struct area *area = areas; area < areas + area_count; area++) {
        uint8_t *out = area == &areas[COUNTERS] ? counters : bitmap;
        assign(area, out, area->remembered);
        add(area->combining, out, area->section.start, area->baseline, area->section.size);
    }
}

void counts_add_counters(uint64_t offset, const uint8_t *counters, uint64_t size)
{
    add(areas[COUNTERS].combining, module.counters.start + offset, counters, NULL, size);
}

void counts_add_bitmap(uint64_t offset, const uint8_t *bitmap, uint64_t size)
{
    add(SET_BITS, module.bitmap.start + offset, bitmap, NULL, size);
}

bool counts_hold(uintptr_t address)
{
    for (struct area *area = areas; area < areas + area_count; area++)
        if (address - (uintptr_t)area->section.start < area->section.size)
            return true;
    return false;
}

void counts_unmap(void)
{
    for (struct area *area = areas; module.can_map && area < areas + area_count; area++)
        make_private(area);
    mapped = false;
}

bool counts_are_mapped(void)
{
    return mapped;
}

void counts_release(void)
{
    for (struct area *area = areas; area < areas + area_count; area++) {
        replace(area, &area->baseline, NULL);
        replace(area, &area->remembered, NULL);
    }
}
