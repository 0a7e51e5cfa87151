/* Single zstd frames, with their size and a checksum. */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"

/* Both add to `out`. */
void compress_frame(const void *data, size_t size, struct buffer *out);

/* False if the frame is damaged, or claims more than 4 GiB or 4,096 times its own size. */
bool expand_frame(struct cursor frame, struct buffer *out);
