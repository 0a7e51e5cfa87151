/* A command is a file command_NAME.c that defines `command_NAME`. The build lists them. */
#pragma once

enum exit_status { STATUS_OK = 0, STATUS_FAILED = 1, STATUS_USAGE = 2 };

struct command {
    const char *name;
    const char *link_name; /* hone runs this command when it is called by this name; may be NULL */
    int rank;              /* its place in `hone --help` */
    const char *summary;
    const char *usage;    /* what follows "hone NAME" */
    const char *details;  /* paragraphs, ending in a newline; may be NULL */
    const char *examples; /* indented lines */
    /* `argv` holds the arguments after the command's name, and ends with NULL. */
    int (*run)(int argc, char **argv);
};

#define ENTRY(name) extern const struct command command_##name;
#include "commands.def"
#undef ENTRY
