/* From captures to a profile: sums them by address, and then symbolizes each address once. */
#pragma once
#include "dwarf/symbolizer.h"
#include "profile/heap/profile.h"

enum heap_purpose {
    HEAP_FOR_COMPILER, /* only frames with debug information, which must be there */
    HEAP_FOR_PEOPLE,   /* every frame: by symbol or by address if need be */
};

/* What would keep clang from matching a profile that is otherwise sound. */
struct heap_match_problems {
    bool shallow_stacks, missing_declarations;
};

/* A module of the sum, and the binary that was found for it. */
struct heap_binary {
    struct symbolizer *symbolizer; /* NULL if there is none, or it is of no use */
    char *path;                    /* may be NULL */
    struct error *fault;           /* why the file at `path` is of no use; may be NULL */
    bool is_named;                 /* by the user, so that its symbolizer is borrowed */
};

/* Zeroed, apart from the first four. */
struct heap_converter {
    enum heap_purpose purpose;
    const char *const *named_paths; /* if there are any, a compiler gets no frame from elsewhere */
    size_t named_count;
    bool keeps_history; /* for people only: contexts of different threads stay apart */

    VECTOR(struct symbolizer *) named;
    VECTOR(struct heap_binary) binaries;
    struct heap_capture sum; /* an address's module is an index in `binaries` */
    uint64_t fields;
    bool lacks_accesses;
    const char *first_path;
    struct table binary_index, address_index, context_index;
    struct heap_match_problems match_problems;
};

/* Fails, having added nothing, if no usable binary belongs to the capture. `path` is borrowed. */
bool heap_converter_add(struct heap_converter *converter, const char *path,
                        const struct heap_capture *capture, uint64_t weight, struct error *err);

/* Fails if the capture has programs, and the binary of none can be used. */
bool heap_converter_has_program(struct heap_converter *converter,
                                const struct heap_capture *capture, struct error *err);

/* Fills an empty profile, and `match_problems`. */
bool heap_converter_finish(struct heap_converter *converter, struct heap_profile *profile,
                           struct error *err);
void heap_converter_free(struct heap_converter *converter);

/* Gives names, files and lines to the functions that the binary's debug information has. */
bool heap_name_functions(struct heap_profile *profile, const char *binary, struct error *err);

/* The hash of the name, without the suffix that marks an optimizer's copy. */
uint64_t heap_guid(const char *name);
