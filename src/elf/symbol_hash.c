#include "elf/symbol_hash.h"

#include "base/memory.h"

bool gnu_hash_read(struct gnu_hash *table, const struct image *image, uint64_t address,
                   size_t symbol_count)
{
    struct cursor whole = image_bytes_at(image, address), c = whole;
    uint32_t bucket_count = cursor_u32(&c), last = 0;
    table->first = cursor_u32(&c);
    uint64_t filter_words = cursor_u32(&c);
    cursor_bytes(&c, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
    for (uint32_t i = 0; i < bucket_count && !c.failed; i++) {
        uint32_t start = cursor_u32(&c);
        last = MAXIMUM(last, start);
    }
    if (c.failed || last == 0 || last < table->first || last >= symbol_count)
        return false;
    table->head = cursor_slice(&whole, c.pos);
    table->chains = cursor_slice(&c, (symbol_count - table->first) * sizeof(uint32_t));
    for (size_t i = last; i < symbol_count && !c.failed; i++)
        if (load_u32(table->chains.data + (i - table->first) * sizeof(uint32_t)) & CHAIN_END)
            return i + 1 == symbol_count;
    return false;
}

uint32_t gnu_hash_of(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    return hash;
}

struct cursor sysv_hash_read(const struct image *image, uint64_t address, size_t symbol_count)
{
    struct cursor whole = image_bytes_at(image, address), c = whole;
    uint64_t bucket_count = cursor_u32(&c);
    whole.failed |= cursor_u32(&c) != symbol_count;
    return cursor_slice(&whole, (2 + bucket_count + symbol_count) * sizeof(uint32_t));
}
