/* The subcommands of `hone profdata`. */
#pragma once
#include "cli/options.h"

/* Each has the name "profdata NAME". */
extern const struct command profdata_merge_command, profdata_show_command, profdata_overlap_command;

/* --instr, and the flags for sample profiles, which profdata_parse refuses. */
extern const struct option profdata_kind_options[];

/* parse_arguments, for a subcommand. */
argument_vector profdata_parse(const struct command *command, const struct option *options,
                               int argc, char **argv);

/* From --clang, or a link's name such as llvm-profdata-19; else the newest. */
unsigned profdata_release(void);
