/* Why a function has no copy. Each stage records its own reasons, and a report gives the first. */
#pragma once

enum reason {
    REASON_NONE,
    REASON_UNKNOWN_CODE,
    REASON_PLT,
    REASON_SKIPPED,
    REASON_OVER_LIMIT,
    REASON_OVERLAP,
    REASON_SIGNAL_FRAME,
    REASON_UNWIND_RULES,
    REASON_EXCEPTION_TABLE,
    REASON_RELOCATED_CODE,
    REASON_LOOKS_AT_ADDRESSES,
    REASON_PATCHABLE,
    REASON_ENTERED_UNSEEN,
    REASON_UNCONNECTED,
    REASON_UNMOVABLE_ENTRY,
    REASON_TOO_LARGE,
    REASON_OUT_OF_REACH,
    REASON_NOT_COUNTED,
    REASON_RARELY_RUN,
    REASON_BYPASSED, /* it has a copy, but few of its calls reach that */
    REASON_COUNT,
};

/* JSON reports hold these texts, so scripts may depend on their wording. */
const char *reason_text(enum reason reason);
