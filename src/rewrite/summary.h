#pragma once
#include "rewrite/optimize.h"

/* Lists the functions that ran, and what they executed. It is the last to read rw->counts. */
void summarize_profile(const struct rewrite *rw, struct optimize_report *report);

/* Completes the report from a plan whose fragments have been placed. */
void summarize_optimization(const struct rewrite *rw, struct optimize_report *report);
