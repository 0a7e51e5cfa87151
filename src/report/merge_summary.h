/* What `hone merge` says about the sum that it wrote. */
#pragma once
#include "merge/merge_job.h"
#include "report/json.h"

/* Adds members to `json` if it is set, and otherwise lines to `text`. */
void describe_merge(const struct merge_summary *summary, struct buffer *text, struct json *json);
