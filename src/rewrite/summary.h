#pragma once
#include "rewrite/optimize.h"

/* Fills the report from a plan whose fragments have been placed. */
void summarize_optimization(const struct rewrite *rw, struct optimize_report *report);
