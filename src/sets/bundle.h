/* A bundle is a folder of tuned files, their profiles and a manifest. docs/bundles.md describes the
 * format. */
#pragma once
#include "sets/allocator.h"
#include "sets/tuned_file.h"

enum { BUNDLE_FILE_LIMIT = 1024 };

struct bundle_file {
    struct tuned_file file;
    char *tuned_path, *profile_path; /* where the bundle has them */
    double time_percent;             /* of the training command's CPU time; NAN if not sampled */
    double optimized_percent;        /* of its profile's instructions */
    /* What `optimized_percent` leaves out: functions that ran without counters, and the code that
     * hone cannot see. Either may be NAN. */
    double unmeasured_functions, visible_percent;
    enum allocator allocator;
    char *allocator_path; /* the folders that it looks in; NULL with glibc's as it is */
};

/* A file that was not tuned, or time that was spent in no file. */
struct omission {
    char *name;
    double time_percent; /* NAN if not sampled */
    char *reason;
};
typedef VECTOR(struct omission) omission_vector;

#define TOO_LITTLE_TIME "too little time"

struct bundle {
    char *folder;
    char *hone_version;
    string_vector command;
    string_vector options; /* those of `hone optimize` that it was tuned with, each as one word */
    VECTOR(struct bundle_file) files;
    omission_vector left_out;
    /* The speed-up, with its 95% interval. `measure` says in what; it is NULL if none was taken. */
    char *measure;
    double speed_up, low, high;
};

/* Whether the folder has a manifest, sound or not. */
bool is_bundle(const char *folder);

/* Free the bundle whether or not they succeed. */
bool bundle_read(struct bundle *bundle, const char *folder, struct error *err);
bool bundle_parse(struct bundle *bundle, const char *folder, const struct file *manifest,
                  struct error *err);
void bundle_free(struct bundle *bundle);

/* For use before long work: fails unless the folder can be created, is empty, or holds only an
 * earlier bundle. */
bool bundle_check_destination(const char *folder, struct error *err);

/* Writes bundle->folder whole or not at all. Each file's `tuned_path` and `profile_path` name what
 * to copy into it; on success they name the copies, and the tuned fingerprints are set. */
bool bundle_write(struct bundle *bundle, struct error *err);

/* The parts of the format that bundle_read and bundle_write share. */
#define BUNDLE_FORMAT "hone-bundle"
#define MANIFEST_NAME "manifest.json"
enum { BUNDLE_VERSION = 1 };
