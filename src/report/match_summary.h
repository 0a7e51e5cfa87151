/* How much of a stale profile matched. Both functions add nothing if no profile was stale. */
#pragma once
#include "report/json.h"
#include "rewrite/counts/stale/transfer.h"

void match_report_json(const struct match_report *match, struct json *json);
void match_report_text(const struct match_report *match, struct buffer *out);
