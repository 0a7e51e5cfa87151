/* libhone-jit tells perf and `hone show` what a JIT's code is: its names, source lines and unwind
 * rules. It writes them to a jitdump file, which a recording made with `perf record -k mono` finds.
 *
 * Functions return 0 or an errno value, and print nothing. A call that fails leaves the dump whole,
 * and later calls may succeed. Any thread may call them at any time, but no signal handler. A child
 * of fork() goes on using the handle, and gets a dump of its own with the code that it inherited.
 *
 * Structures begin with their size, only grow at the end, and take zero for the default. */
#ifndef HONE_JIT_H
#define HONE_JIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct hone_jit hone_jit;

enum hone_jit_flags {
    /* Also add the names to /tmp/perf-PID.map, which `perf top` and eBPF tools read. */
    HONE_JIT_PERF_MAP = 1,
    /* Write a child's dump at its first call and not in fork(), for children that only exec. */
    HONE_JIT_LAZY_FORK = 2
};

typedef struct hone_jit_options {
    size_t size; /* sizeof(hone_jit_options) */
    /* Where jit-PID.dump goes; it is created if it is missing. The default is $JITDUMPDIR, else a
     * new folder in $TMPDIR or /tmp. An existing dump is never replaced. */
    const char *folder;
    uint64_t flags;
} hone_jit_options;

/* Holds from its offset to the next one's, or to the end of the code. */
typedef struct hone_jit_line {
    uint32_t offset; /* from the start of the code; never below the one before */
    uint32_t line;   /* from 1; 0 for code that has none */
    const char *file;
} hone_jit_line;

typedef struct hone_jit_code {
    size_t size; /* sizeof(hone_jit_code) */
    const char *name;
    const void *address; /* where the code runs */
    size_t code_size;    /* below 1 GiB */
    const void *bytes;   /* where to read the code, if not at `address` */
    const hone_jit_line *lines;
    size_t line_count;
    /* CIEs and FDEs, as __register_frame() takes them. The FDEs that lie within the code are used.
     * Functions may stand side by side: no gap is needed for perf's copy of these. */
    const void *eh_frame;
    size_t eh_frame_size;
} hone_jit_code;

/* `options` may be NULL. Sets `*jit` to NULL on failure. EPERM means that the folder is on a file
 * system mounted noexec, where perf could not be told of the dump. */
int hone_jit_open(const hone_jit_options *options, hone_jit **jit);

/* The dump stays, for the tools to read. Accepts NULL. No other thread may be using the handle. */
void hone_jit_close(hone_jit *jit);

/* This process's dump. The text belongs to the handle. */
const char *hone_jit_path(const hone_jit *jit);

/* Call it when the code is final and before it runs. It replaces whatever was announced at those
 * addresses. Nothing that `code` points to is needed afterwards. */
int hone_jit_announce(hone_jit *jit, const hone_jit_code *code);

/* The code that was announced at `from` now runs at `to`. ENOENT if there is none. */
int hone_jit_move(hone_jit *jit, const void *from, const void *to);

/* Announces every function of a loaded, 64-bit ELF object, with the lines and unwind rules that it
 * has. As in GDB's JIT interface, each section's header holds the address that it was loaded at.
 * The code is read from there; the image's own bytes may be relocated or not. ENOEXEC if the image
 * is malformed or for another machine. */
int hone_jit_announce_object(hone_jit *jit, const void *image, size_t size);

/* Announces the objects that have joined the list of GDB's JIT interface since the last call, which
 * covers LLVM's MCJIT and ORC. `descriptor` is the address of the JIT's __jit_debug_descriptor, or
 * NULL for the one that the program is linked with (ENOENT if there is none). The JIT must not add
 * or free objects during the call. A bad object does not stop the others. */
int hone_jit_announce_gdb_objects(hone_jit *jit, const void *descriptor);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
