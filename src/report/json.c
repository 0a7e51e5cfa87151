#include "report/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static void write_quoted(struct buffer *out, const char *text)
{
    buffer_u8(out, '"');
    while (*text) {
        uint8_t byte = (uint8_t)*text;
        size_t length = utf8_length(text);
        if (byte == '"' || byte == '\\')
            buffer_printf(out, "\\%c", byte);
        else if (byte < 0x20 || byte == 0x7f || byte == '<')
            buffer_printf(out, "\\u%04x", byte);
        else if (length == 0)
            buffer_text(out, "\\ufffd");
        else
            buffer_bytes(out, text, length);
        text += length ? length : 1;
    }
    buffer_u8(out, '"');
}

static void new_line(struct json *json)
{
    if (!json->compact)
        buffer_printf(json->out, "\n%*s", (int)json->depth * 2, "");
}

static void begin_value(struct json *json, const char *key)
{
    if (json->after_value)
        buffer_u8(json->out, ',');
    if (json->depth > 0)
        new_line(json);
    if (key) {
        write_quoted(json->out, key);
        buffer_text(json->out, json->compact ? ":" : ": ");
    }
    json->after_value = true;
}

static void open_bracket(struct json *json, const char *key, uint8_t bracket)
{
    begin_value(json, key);
    buffer_u8(json->out, bracket);
    json->depth++;
    json->after_value = false;
}

static void close_bracket(struct json *json, uint8_t bracket)
{
    json->depth--;
    if (json->after_value)
        new_line(json);
    buffer_u8(json->out, bracket);
    json->after_value = json->depth > 0;
    if (json->depth == 0)
        new_line(json);
}

void json_begin_object(struct json *json, const char *key)
{
    open_bracket(json, key, '{');
}

void json_end_object(struct json *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    open_bracket(json, key, '[');
}

void json_end_array(struct json *json)
{
    close_bracket(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_value(json, key);
    if (value)
        write_quoted(json->out, value);
    else
        buffer_text(json->out, "null");
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    buffer_printf(json->out, "%" PRIu64, value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    buffer_printf(json->out, "%" PRId64, value);
}

void json_double(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value))
        buffer_printf(json->out, "%.9g", value);
    else
        buffer_text(json->out, "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    buffer_text(json->out, value ? "true" : "false");
}

void json_hex(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    buffer_printf(json->out, "\"0x%" PRIx64 "\"", value);
}
