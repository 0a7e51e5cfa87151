/* Finds what would make another allocator wrong for a program. */
#pragma once
#include "base/error.h"

/* Each is a clause about the program, or NULL. The first that is found stays. */
struct hazards {
    char *for_any, *for_mimalloc;
};
void hazards_free(struct hazards *hazards);
__attribute__((format(printf, 2, 3))) void note_hazard(char **hazard, const char *format, ...);

/* Reads the file's own headers and symbols. Returns false if it is a library. */
bool find_hazards_of_program(const char *path, struct hazards *hazards);

/* Reads the report of runtime/alloc/probe, and the libraries that it names. */
void find_hazards_in_report(const char *report_path, struct hazards *hazards);
