#include "rewrite/load/reason.h"

const char *reason_text(enum reason reason)
{
    static const char *const texts[REASON_COUNT] = {
        [REASON_NONE] = "",
        [REASON_UNKNOWN_CODE] = "neither an unwind record nor a symbol bounds it",
        [REASON_PLT] = "it is a stub that the linker made",
        [REASON_SKIPPED] = "excluded by --skip or --only",
        [REASON_OVER_LIMIT] = "beyond --max-functions",
        [REASON_OVERLAP] = "its unwind record overlaps another",
        [REASON_SIGNAL_FRAME] = "it returns from signal handlers",
        [REASON_UNWIND_RULES] = "its unwind rules cannot be moved",
        [REASON_EXCEPTION_TABLE] = "its exception table has an unknown form",
        [REASON_RELOCATED_CODE] = "the loader writes into its code",
        [REASON_LOOKS_AT_ADDRESSES] = "the program or the kernel looks up addresses within it",
        [REASON_PATCHABLE] = "it was built to be patched while it runs",
        [REASON_ENTERED_UNSEEN] =
            "it has no unwind record or symbol, and its address may be computed",
        [REASON_UNCONNECTED] = "it lies in embedded code that never calls the rest of the program",
        [REASON_UNMOVABLE_ENTRY] = "its first instruction has to run where it is",
        [REASON_TOO_LARGE] = "it is larger than 256 MiB",
        [REASON_OUT_OF_REACH] = "a copy could not reach all that it refers to",
        [REASON_NOT_COUNTED] = "it ran without counters, so the profile says nothing about it",
        [REASON_RARELY_RUN] = "it ran too rarely to be worth a copy",
        [REASON_BYPASSED] =
            "it is called through pointers, and a jump to a copy would not fit or not pay",
    };
    return texts[reason];
}
