/* Writes files that survive a crash whole. Each is written under a fixed temporary name beside its
 * own, synced and renamed, so the next attempt cleans up after one that was killed. The caller must
 * be the only writer. */
#pragma once
#include "base/error.h"

/* Appends all of `from` to `to`. Sets errno on failure. */
bool copy_content(int from, int to);

/* Ends the text with a newline. */
bool write_durably(const char *path, const char *text, unsigned mode, struct error *err);
bool copy_durably(const char *path, const char *source, unsigned mode, struct error *err);

/* Removes the file and its temporary. */
void remove_durable(const char *path);

/* Makes the renames in a folder durable. */
void sync_folder(const char *folder);
