#include "base/compress.h"

#include "base/memory.h"

#include <zstd.h>

enum { LEVEL = 1, RATIO_LIMIT = 4096 };

void compress_frame(const void *data, size_t size, struct buffer *out)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        out_of_memory();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    buffer_reserve(out, ZSTD_compressBound(size));
    size_t written =
        ZSTD_compress2(context, out->data + out->size, out->capacity - out->size, data, size);
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(written))
        out_of_memory();
    out->size += written;
}

uint64_t expanded_size(struct cursor frame)
{
    if (frame.failed || frame.size == 0)
        return UINT64_MAX;
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);
    return size > UINT32_MAX ? UINT64_MAX : size;
}

bool expand_checked_frame(struct cursor frame, struct buffer *out)
{
    uint64_t size = expanded_size(frame);
    return size != UINT64_MAX &&
           ZSTD_decompress(buffer_extend(out, size), size, frame.data, frame.size) == size;
}

bool expand_frame(struct cursor frame, struct buffer *out)
{
    return expanded_size(frame) / RATIO_LIMIT <= frame.size && expand_checked_frame(frame, out);
}
