/* Writes a binary that was made from another, without losing the original or its rights. */
#pragma once
#include "base/listener.h"
#include "base/spill.h"

#include <stddef.h>

/* For use before long work: fails if write_binary could not create `output`. */
bool check_binary_output(const char *original, const char *output, struct error *err);

/* The output gets the original's mode and extended attributes, and a warning names what it could
 * not get. If `output` names the original, it gets the owner too, and the original is kept as
 * OUTPUT.orig, or OUTPUT.orig.N if that name is taken. `spill` is as output_write_spill takes it.
 */
bool write_binary(const char *original, const char *output, struct spill *spill, const void *data,
                  size_t size, const struct listener *listener, struct error *err);

/* write_binary with the content of the file `source`. */
bool copy_binary(const char *original, const char *output, const char *source,
                 const struct listener *listener, struct error *err);
