/* Where the functions that ran lie before and after optimizing, as two pictures on one scale. */
#pragma once
#include "report/json.h"
#include "rewrite/optimize.h"

/* Adds the member "map". A cell names its hottest function by its place in the report. */
void write_code_map(struct json *json, const struct optimize_report *report);
