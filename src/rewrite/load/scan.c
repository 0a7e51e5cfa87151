#include "rewrite/load/scan.h"

/* Chunks overlap, so that each instruction lies whole in one. */
enum { CHUNK_SIZE = 1 << 18, OVERLAP = 16 };

struct scan {
    const struct binary *binary;
    const struct bitmap *skipped;
    uint64_t low, high;
    reference_sink *found;
    void *context;
    VECTOR(struct code) chunks;
};

struct scanner {
    const struct scan *scan;
    unsigned worker;
};

static void pass_on(void *context, uint64_t from, uint64_t to)
{
    const struct scanner *scanner = context;
    scanner->scan->found(scanner->scan->context, from, to, scanner->worker);
}

static void scan_chunk(void *context, size_t index, unsigned worker)
{
    const struct scan *scan = context;
    struct code chunk = scan->chunks.items[index];
    for (uint64_t at = chunk.address, end = at + chunk.size, stop; at < end; at = stop) {
        at = scan->skipped ? bitmap_find(scan->skipped, at, end, false) : at;
        stop = scan->skipped && at < end ? bitmap_find(scan->skipped, at, end, true) : end;
        scan->binary->arch->scan(code_before(code_from(chunk, at - chunk.address), stop - at),
                                 !image_is_relocatable(&scan->binary->image), scan->low, scan->high,
                                 pass_on, &(struct scanner){scan, worker});
    }
}

void scan_code(const struct binary *binary, const struct bitmap *skipped, uint64_t low,
               uint64_t high, reference_sink *found, void *context)
{
    const struct image *image = &binary->image;
    struct scan scan = {binary, skipped, low, high, found, context, {0}};
    for (uint32_t i = 1; i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if (!section_is_code(section))
            continue;
        struct code code = {image->data + section->sh_offset, section->sh_addr, section->sh_size};
        for (size_t at = 0; at < code.size; at += CHUNK_SIZE)
            VECTOR_PUSH(&scan.chunks, code_before(code_from(code, at),
                                                  MINIMUM(code.size - at, CHUNK_SIZE + OVERLAP)));
    }
    parallel_for(scan.chunks.count, 1, scan_chunk, &scan);
    VECTOR_FREE(&scan.chunks);
}
