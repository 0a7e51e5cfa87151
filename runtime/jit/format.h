/* The jitdump format, version 1, for the library that writes it and the reader in src/profile.
 * Records follow the header without alignment. */
#pragma once
#include <stdint.h>

enum { JITDUMP_MAGIC = 0x4a695444, JITDUMP_VERSION = 1, JITDUMP_CYCLE_COUNTER_STAMPS = 1 };

struct jitdump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

enum jitdump_type { JITDUMP_LOAD, JITDUMP_MOVE, JITDUMP_LINES, JITDUMP_CLOSE, JITDUMP_UNWIND };

struct jitdump_record {
    uint32_t type, size; /* the size includes these fields */
    uint64_t time;       /* CLOCK_MONOTONIC, in nanoseconds */
};

/* Followed by the name and the code. Records of lines and of unwind rules come before their load.
 */
struct jitdump_load {
    struct jitdump_record record;
    uint32_t pid, tid;
    uint64_t mapped_address, address, code_size, index;
};

struct jitdump_move {
    struct jitdump_record record;
    uint32_t pid, tid;
    uint64_t mapped_address, from, to, code_size, index;
};

struct jitdump_lines {
    struct jitdump_record record;
    uint64_t address, count;
};

/* Followed by the file's name. */
struct jitdump_line {
    uint64_t address;
    uint32_t line, discriminator;
};

/* Followed by .eh_frame and then .eh_frame_hdr. perf places them after the code, aligned to 8. */
struct jitdump_unwind {
    struct jitdump_record record;
    uint64_t data_size, header_size, mapped_size;
};
