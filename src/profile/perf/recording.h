/* The container format of perf.data: its header, its events and its records. It may be a file, a
 * pipe's output or the folder that `perf record --threads` writes. */
#pragma once
#include "base/cursor.h"
#include "base/file.h"
#include "base/table.h"
#include "dwarf/symbolizer.h"

#include <linux/perf_event.h>

struct recorded_event {
    struct perf_event_attr attributes;
    char *name;
};

struct recorded_build_id {
    char *path;
    struct build_id id;
};

struct recording {
    const struct file *file;
    /* A pipe has these among its records, so they are complete only after the first walk. */
    VECTOR(struct recorded_event) events;
    struct table events_by_id;
    VECTOR(struct recorded_build_id) build_ids;
    uint16_t machine; /* EM_*; EM_NONE if the header does not name one that hone knows */

    struct cursor records;
    char *folder;              /* NULL unless the recording is a folder */
    VECTOR(struct file) parts; /* the folder's files data.0, data.1 and so on */
    string_vector part_paths;

    bool is_pipe, walked;
    bool cut_short;
    const char *damaged_path; /* the file in which a walk had to stop, or NULL */
    size_t damage_offset;
};

struct record {
    uint32_t type;
    uint16_t misc;
    struct cursor body; /* valid only during the visit */
    uint64_t ordinal;
};

bool is_recording(const uint8_t *data, size_t size);

/* For the folder that `perf record --threads` or `--kcore` writes, the path of the file in it that
 * has the header. NULL for any other path. The caller frees it. */
char *recording_header_path(const char *folder);

/* Whether a file belongs to such a folder and is not its header. */
bool is_recording_part(const char *path);

/* For a folder, `file` holds the header file, and its path names that file or the folder. Close the
 * recording even after a failure. */
bool recording_open(struct recording *recording, const struct file *file, struct error *err);
void recording_close(struct recording *recording);

/* Visits the kernel's records in file order, which is not time order. Compressed records are
 * unpacked. */
typedef void record_visitor(void *context, const struct record *record);
void recording_walk(struct recording *recording, record_visitor *visit, void *context);
