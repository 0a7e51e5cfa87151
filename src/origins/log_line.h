/* Recognizes the lines of crash logs that hold an address of code. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Empty if the line has no such part. */
struct text_span {
    const char *start;
    size_t size;
};

/* The digits of a hexadecimal number, without its 0x. */
struct hex_field {
    struct text_span text;
    uint64_t value;
};

enum line_kind {
    LINE_OTHER,
    LINE_GLIBC,     /* ./app(name+0x1a) [0x55d0c1a2b3c4], with or without the name or the offset */
    LINE_SANITIZER, /* #1 0x55d0c1a2b3c4 (/bin/app+0x13c4), with or without the first part */
    LINE_NUMBERED,  /* Rust's "1: 0x55d0c1a2b3c4 - name", or "#1 0x55d0c1a2b3c4" */
    LINE_KERNEL, /* ip 55d0c1a2b3c4 ... in app[13c4,55d0c1a2b000+1000], with or without ip and 13c4
                  */
    LINE_REGISTER, /* AArch64's kernel prints "pc : ..." and "lr : ..." after that line */
};

struct log_line {
    enum line_kind kind;
    struct text_span module, symbol, build_id; /* the module is a file's name without its folder */
    struct hex_field absolute, offset;
    struct hex_field mapping_start, mapping_size;
    bool is_innermost; /* its address is no return address */
};

/* The result points into `text`. */
struct log_line parse_log_line(const char *text);

/* The bytes from the faulting instruction on, in a kernel's "Code:" line. Returns how many. */
size_t parse_code_line(const char *text, uint8_t *bytes, size_t room);
