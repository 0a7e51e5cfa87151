#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *err, const char *file, const char *remedy, const char *cause_format,
               ...)
{
    /* The error is built in a copy, because the arguments may point into `err`. */
    struct error made;
    snprintf(made.file, sizeof made.file, "%s", file ? file : "");
    snprintf(made.remedy, sizeof made.remedy, "%s", remedy ? remedy : "");
    va_list arguments;
    va_start(arguments, cause_format);
    vsnprintf(made.cause, sizeof made.cause, cause_format, arguments);
    va_end(arguments);
    *err = made;
}

static const char *remedy_for(int code)
{
    switch (code) {
    case ENOENT:
    case ENOTDIR:
        return "check the path";
    case EISDIR:
        return "name a file, not a folder";
    case EACCES:
    case EPERM:
    case EROFS:
        return "check the permissions, or choose another path";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "free some space, or choose another path";
    default:
        return NULL;
    }
}

void error_set_errno(struct error *err, const char *file, const char *action)
{
    int code = errno;
    error_set(err, file, remedy_for(code), "cannot %s: %s", action, strerror(code));
}
