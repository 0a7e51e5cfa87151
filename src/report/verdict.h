/* The result of the self-check, as text and as JSON. */
#pragma once
#include "base/buffer.h"
#include "verify/verify.h"

void render_verdict(struct buffer *out, const struct verdict *verdict, const char *original,
                    const char *output);
void render_verdict_json(struct buffer *out, const struct verdict *verdict, const char *original,
                         const char *output);
