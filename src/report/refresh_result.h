/* What `hone refresh` did with each file. */
#pragma once
#include "base/buffer.h"
#include "tune/refresh.h"

void describe_refresh(const refreshed_vector *files, bool as_json, struct buffer *out);
