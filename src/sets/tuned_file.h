/* What a bundle's manifest and the record of an installed file both say about a file, and the JSON
 * that they share. */
#pragma once
#include "base/file.h"
#include "sets/fingerprint.h"

#include <cjson/cJSON.h>

struct tuned_file {
    string_vector names; /* the original's absolute path, then its other hard links */
    struct fingerprint original, tuned;
};

static inline const char *tuned_file_path(const struct tuned_file *file)
{
    return file->names.items[0];
}

void tuned_file_free(struct tuned_file *file);

/* Adds "path", "links", "original" and "tuned" to the object. */
void tuned_file_to_json(const struct tuned_file *file, cJSON *object);
/* Returns the name of a member that is missing or malformed, or NULL. Free `file` either way. */
const char *tuned_file_from_json(struct tuned_file *file, const cJSON *object);

/* A document is an object with a "format" and a "version". */
cJSON *document_new(const char *format, unsigned version);
/* Returns NULL, with `err` set, unless the file holds that format in a version up to `newest`. */
cJSON *document_parse(const struct file *file, const char *format, unsigned newest,
                      const char *remedy, struct error *err);
/* Frees the document. */
bool document_write(cJSON *document, const char *path, unsigned mode, struct error *err);

/* These return NULL or NAN for a member that is missing or has another type. */
const char *member_string(const cJSON *object, const char *key);
double member_number(const cJSON *object, const char *key);
