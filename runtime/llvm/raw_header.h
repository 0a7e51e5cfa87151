/* The 64-bit fields of a raw profile's header, as the runtime and hone's reader share them. */
#pragma once
#include <stdint.h>

/* In the order of the file. */
enum header_field {
    MAGIC,
    VERSION,
    BINARY_IDS_SIZE,
    RECORD_COUNT,
    PAD_BEFORE_COUNTERS,
    COUNTER_COUNT,
    PAD_AFTER_COUNTERS,
    BITMAP_SIZE,
    PAD_AFTER_BITMAP,
    UNIFORM_COUNT,
    PAD_AFTER_UNIFORM,
    UNIFORM_DELTA,
    NAMES_SIZE,
    COUNTERS_DELTA,
    BITMAP_DELTA,
    NAMES_DELTA,
    VTABLE_COUNT,
    VTABLE_NAMES_SIZE,
    LAST_VALUE_KIND,
    HEADER_FIELDS
};

static const uint8_t FIELD_SINCE_VERSION[HEADER_FIELDS] = {
    [BITMAP_SIZE] = 9,    [PAD_AFTER_BITMAP] = 9,   [BITMAP_DELTA] = 9,
    [VTABLE_COUNT] = 10,  [VTABLE_NAMES_SIZE] = 10, [UNIFORM_COUNT] = 11,
    [UNIFORM_DELTA] = 11, [PAD_AFTER_UNIFORM] = 11,
};
