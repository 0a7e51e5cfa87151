/* Single zstd frames, with their size and a checksum. */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"

/* Both add to `out`. */
void compress_frame(const void *data, size_t size, struct buffer *out);

/* False if the frame is damaged, or claims more than 4 GiB or 4,096 times its own size. */
bool expand_frame(struct cursor frame, struct buffer *out);

/* For a caller that sets its own limit: what the frame claims, or UINT64_MAX if that is damaged or
 * above 4 GiB; and expand_frame without the limit on the ratio. */
uint64_t expanded_size(struct cursor frame);
bool expand_checked_frame(struct cursor frame, struct buffer *out);
