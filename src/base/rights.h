/* Carries a file's owner, mode and extended attributes over to a file that is made from it. The
 * attributes include capabilities, access control lists and security labels. */
#pragma once
#include "base/buffer.h"

/* Call it after the last write to `to`, because writing clears set-id bits and capabilities. A
 * set-id bit is kept only if `to` ends up with the same owner or group. Returns whether everything
 * was kept, and lists in `lost`, as text, what was not. */
bool copy_rights(int from, int to, bool with_owner, struct buffer *lost);

/* Whether running the file grants privileges, through a set-id bit or capabilities. */
bool grants_privileges(const char *path);
