/* The allocator's part of what `hone tune` prints. Both add nothing without --allocator. */
#pragma once
#include "report/json.h"
#include "tune/tuning.h"

void allocator_choice_text(const struct tuning_request *request, const struct tuning_result *result,
                           struct buffer *out);
void allocator_choice_json(const struct tuning_request *request, const struct tuning_result *result,
                           struct json *json);
