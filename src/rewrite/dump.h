/* The data of each stage as text, for --dump-after. The format is for people, and may change. */
#pragma once
#include "rewrite/stages.h"

stage_dump dump_functions, dump_selection, dump_cfgs, dump_counts, dump_plan, dump_sections;
