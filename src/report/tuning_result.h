/* The result of `hone tune`, as text and as JSON. */
#pragma once
#include "tune/tuning.h"

/* What the check found, to follow "the tuned binary gave". */
const char *check_text(enum output_check check);

void tuning_result_text(const struct tuning_request *request, const struct tuning_result *result,
                        struct buffer *out);
void tuning_result_json(const struct tuning_request *request, const struct tuning_result *result,
                        struct buffer *out);
