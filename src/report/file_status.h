/* The lists that status, install and uninstall print. */
#pragma once
#include "base/buffer.h"
#include "sets/status.h"

enum status_wording { WORDING_STATUS, WORDING_INSTALL, WORDING_UNINSTALL };

/* The JSON is the same for every wording. */
void describe_file_status(const status_vector *list, enum status_wording wording, bool as_json,
                          struct buffer *out);
