/* What the probe tells `hone tune --allocator`. It appends records to the file PROBE_REPORT beside
 * the name that it was loaded by. A record is a kind, a text and a zero byte. */
#pragma once

#define PROBE_REPORT "report"

enum probe_record {
    PROBE_LIBRARY = 'L',     /* the path of a library that the process has loaded */
    PROBE_DEEPBIND = 'D',    /* the name of one that it loads with RTLD_DEEPBIND */
    PROBE_NO_MIMALLOC = 'M', /* the loader's reason */
    PROBE_NO_FALLBACK = 'F', /* where glibc's own FALLBACK_LIBRARY should be */
};
