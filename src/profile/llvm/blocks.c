#include "profile/llvm/blocks.h"

#include "base/parallel.h"

#include <inttypes.h>
#include <libdeflate.h>

enum {
    NAME_SEPARATOR = 1,
    DEFLATE_RATIO_LIMIT = 1032,
    NAME_BYTES_PER_THREAD = 128 << 10,
    BLOCK_HEAD_SIZE = 8,
};
static const uint64_t NAMES_SIZE_LIMIT = 4ULL << 30;

bool llvm_take_binary_id(const struct llvm_source *source, struct cursor *ids,
                         struct llvm_binary_id *id, struct error *err)
{
    struct cursor length, bytes;
    if (!take_items(source->file, ids, 1, 8, "a binary id's length", &length, err) ||
        !take_items(source->file, ids, source_u64(source, length.data), 1, "a binary id", &bytes,
                    err))
        return false;
    if (bytes.size == 0)
        return DAMAGED(err, source->file, length.data, "a binary id's length is 0");
    *id = (struct llvm_binary_id){bytes.data, bytes.size};
    return take_items(source->file, ids, -bytes.size % 8, 1, "a binary id's padding", &bytes, err);
}

bool llvm_read_binary_ids(const struct llvm_source *source, struct cursor ids,
                          struct llvm_profile *profile, struct error *err)
{
    while (cursor_left(&ids)) {
        struct llvm_binary_id id;
        if (!llvm_take_binary_id(source, &ids, &id, err))
            return false;
        llvm_add_binary_id(profile, id.bytes, id.size);
    }
    return true;
}

struct chunk {
    struct cursor stored;
    size_t plain_offset, plain_size;
    bool compressed;
    const char *fault;
};

struct name_reader {
    VECTOR(struct chunk) chunks;
    size_t plain_size; /* with a byte after each chunk */
    char *plain;
    struct libdeflate_decompressor *inflaters[WORKER_LIMIT];
    llvm_name_visit *visit;
    void *context;
};

static bool list_chunks(const struct file *file, struct cursor names, struct name_reader *reader,
                        struct error *err)
{
    while (cursor_left(&names)) {
        const uint8_t *start = cursor_here(&names);
        uint64_t plain_size = cursor_uleb(&names);
        if (plain_size == 0 && !names.failed)
            continue;
        uint64_t packed_size = cursor_uleb(&names);
        if (names.failed)
            return DAMAGED(err, file, start, "the lengths of a names block are malformed");
        struct chunk chunk = {.plain_offset = reader->plain_size,
                              .plain_size = plain_size,
                              .compressed = packed_size != 0};
        if (!take_items(file, &names, packed_size ? packed_size : plain_size, 1, "a names block",
                        &chunk.stored, err))
            return false;
        if (plain_size / DEFLATE_RATIO_LIMIT > chunk.stored.size)
            return DAMAGED(err, file, start,
                           "a names block claims that %" PRIu64 " bytes unpack to %" PRIu64,
                           packed_size, plain_size);
        reader->plain_size += plain_size + 1;
        if (reader->plain_size > NAMES_SIZE_LIMIT)
            return DAMAGED(err, file, start, "the names blocks exceed the limit of 4 GiB");
        VECTOR_PUSH(&reader->chunks, chunk);
    }
    return true;
}

static bool inflate_chunk(struct libdeflate_decompressor **inflater, const struct chunk *chunk,
                          char *text)
{
    if (!*inflater && !(*inflater = libdeflate_alloc_decompressor()))
        out_of_memory();
    return libdeflate_zlib_decompress(*inflater, chunk->stored.data, chunk->stored.size, text,
                                      chunk->plain_size, NULL) == LIBDEFLATE_SUCCESS;
}

static void read_chunk(void *context, size_t index, unsigned worker)
{
    struct name_reader *reader = context;
    struct chunk *chunk = &reader->chunks.items[index];
    char *name = reader->plain + chunk->plain_offset, *end = name + chunk->plain_size;
    if (!chunk->compressed) {
        memcpy(name, chunk->stored.data, chunk->plain_size);
    } else if (!inflate_chunk(&reader->inflaters[worker], chunk, name)) {
        chunk->fault = "a compressed names block does not unpack";
        return;
    }
    if (memchr(name, 0, chunk->plain_size)) {
        chunk->fault = "a name in a names block holds a zero byte";
        return;
    }
    *end = NAME_SEPARATOR;
    for (char *stop; name < end; name = stop + 1) {
        stop = rawmemchr(name, NAME_SEPARATOR);
        *stop = '\0';
        if (stop > name)
            reader->visit(reader->context, name, llvm_name_hash(name, (size_t)(stop - name)));
    }
}

bool llvm_read_names(const struct file *file, struct cursor names, struct arena *arena,
                     bool in_parallel, llvm_name_visit *visit, void *context, struct error *err)
{
    struct name_reader reader = {.visit = visit, .context = context};
    bool ok = list_chunks(file, names, &reader, err);
    if (ok && reader.chunks.count) {
        reader.plain = arena_allocate(arena, reader.plain_size, 1);
        if (in_parallel && reader.plain_size > NAME_BYTES_PER_THREAD)
            parallel_for(reader.chunks.count, 1, read_chunk, &reader);
        else
            for (size_t i = 0; i < reader.chunks.count; i++)
                read_chunk(&reader, i, 0);
    }
    for (size_t i = 0; ok && i < reader.chunks.count; i++)
        if (reader.chunks.items[i].fault)
            ok = DAMAGED(err, file, reader.chunks.items[i].stored.data, "%s",
                         reader.chunks.items[i].fault);
    for (size_t i = 0; i < WORKER_LIMIT; i++)
        libdeflate_free_decompressor(reader.inflaters[i]);
    VECTOR_FREE(&reader.chunks);
    return ok;
}

static void add_vtable(void *profile, const char *name, uint64_t hash)
{
    VECTOR_PUSH(&((struct llvm_profile *)profile)->vtables, (struct llvm_symbol){hash, name});
}

bool llvm_read_vtable_names(const struct file *file, struct cursor names,
                            struct llvm_profile *profile, struct error *err)
{
    return llvm_read_names(file, names, &profile->arena, false, add_vtable, profile, err);
}

void llvm_write_names(const llvm_symbol_vector *symbols, struct buffer *out)
{
    if (symbols->count == 0)
        return;
    size_t size = symbols->count - 1;
    for (size_t i = 0; i < symbols->count; i++)
        size += strlen(symbols->items[i].name);
    buffer_uleb(out, size);
    buffer_uleb(out, 0); /* not compressed: a compiler may lack zlib */
    for (size_t i = 0; i < symbols->count; i++) {
        if (i > 0)
            buffer_u8(out, NAME_SEPARATOR);
        buffer_text(out, symbols->items[i].name);
    }
}

static bool take_value_kind(const struct llvm_source *source, struct cursor *in,
                            struct llvm_value_block *block, struct error *err)
{
    struct cursor head, counts, values;
    if (!take_items(source->file, in, 1, 8, "the head of a value kind", &head, err))
        return false;
    uint32_t kind = source_u32(source, head.data), site_count = source_u32(source, head.data + 4);
    if (kind >= LLVM_VALUE_KINDS || block->value_counts[kind])
        return DAMAGED(err, source->file, head.data, "value kind %" PRIu32 " is %s", kind,
                       kind < LLVM_VALUE_KINDS ? "given twice" : "unknown");
    if (!take_items(source->file, in, align_up(site_count, 8), 1, "a list of value sites", &counts,
                    err))
        return false;
    uint64_t value_count = 0;
    for (uint32_t i = 0; i < site_count; i++)
        value_count += counts.data[i];
    if (!take_items(source->file, in, value_count, LLVM_VALUE_SIZE, "a list of values", &values,
                    err))
        return false;
    block->site_counts[kind] = site_count;
    block->value_counts[kind] = counts.data;
    block->values[kind] = values.data;
    return true;
}

bool llvm_take_value_block(const struct llvm_source *source, struct cursor *in,
                           struct llvm_value_block *block, struct error *err)
{
    *block = (struct llvm_value_block){0};
    struct cursor head, body;
    if (!take_items(source->file, in, 1, BLOCK_HEAD_SIZE, "a function's value data", &head, err))
        return false;
    uint32_t size = source_u32(source, head.data), kind_count = source_u32(source, head.data + 4);
    if (size < BLOCK_HEAD_SIZE || size % 8)
        return DAMAGED(err, source->file, head.data,
                       "the size of a function's value data is %" PRIu32
                       ", not a positive multiple of 8",
                       size);
    if (!take_items(source->file, in, size - BLOCK_HEAD_SIZE, 1, "a function's value data", &body,
                    err))
        return false;
    for (uint32_t i = 0; i < kind_count; i++)
        if (!take_value_kind(source, &body, block, err))
            return false;
    return true;
}

void llvm_write_value_block(const struct llvm_function *function, unsigned kind_count,
                            struct buffer *out)
{
    size_t start = out->size;
    uint32_t written = 0;
    buffer_u64(out, 0);
    for (unsigned kind = 0; kind < kind_count; kind++) {
        uint32_t count = function->site_counts[kind];
        if (count == 0)
            continue;
        const struct llvm_site *sites = llvm_site_at(function, kind, 0);
        written++;
        buffer_u32(out, kind);
        buffer_u32(out, count);
        for (uint32_t i = 0; i < count; i++)
            buffer_u8(out, (uint8_t)sites[i].count);
        buffer_zeros(out, -count % 8);
        for (uint32_t i = 0; i < count; i++)
            buffer_bytes(out, sites[i].values, sites[i].count * LLVM_VALUE_SIZE);
    }
    store_u32(out->data + start, (uint32_t)(out->size - start));
    store_u32(out->data + start + 4, written);
}
