/* Writes JSON into a buffer. `key` names a member of an object, and is NULL anywhere else. */
#pragma once
#include "base/buffer.h"

struct json {
    struct buffer *out;
    unsigned depth;
    bool after_value;
    bool compact; /* no line breaks or indentation */
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* Takes any bytes, and NULL for null. Bytes that are not UTF-8 become U+FFFD. '<' is escaped, so
 * that the text may stand in an HTML script element. */
void json_string(struct json *json, const char *key, const char *value);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
/* null if it is not finite. */
void json_double(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
/* As a string, "0x1f": many readers lose the low bits of large numbers. */
void json_hex(struct json *json, const char *key, uint64_t value);
