/* What a bundle holds and what was left out of it. */
#pragma once
#include "report/json.h"
#include "sets/bundle.h"

/* The table of files. */
void bundle_files_text(const struct bundle *bundle, struct buffer *out);
/* The table, after the command and the speed-up. */
void bundle_summary_text(const struct bundle *bundle, struct buffer *out);

/* Each adds members to the current object. */
void bundle_file_json(const struct bundle_file *file, struct json *json);
void bundle_left_out_json(const struct bundle *bundle, struct json *json);
void bundle_summary_json(const struct bundle *bundle, struct json *json);
