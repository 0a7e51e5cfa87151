/* The samples of a perf recording, summed. Each sampled address becomes a place: a module and an
 * offset, whatever the process and the load address. Memory grows with the number of distinct
 * places and stacks, and not with the number of samples. */
#pragma once
#include "base/arena.h"
#include "profile/common/threads.h"
#include "profile/perf/code_list.h"
#include "profile/perf/recording.h"

enum module_kind { MODULE_UNKNOWN, MODULE_KERNEL, MODULE_FILE, MODULE_JITDUMP, MODULE_PERF_MAP };

/* The indices of the two modules that every profile has. */
enum { UNKNOWN_MODULE, KERNEL_MODULE };

/* A sample's weight is its period. */
struct tally {
    uint64_t samples, weight;
};

struct perf_module {
    enum module_kind kind;
    const char *path;
    struct build_id build_id; /* as recorded; may be empty */
    uint64_t inode;           /* as recorded; 0 if unknown */
    struct tally self;
    bool sought;        /* the fields below have been filled, or cannot be */
    const char *binary; /* of a MODULE_FILE: where that build is now, or NULL */
    /* The symbol list of the kernel or of a JIT. */
    struct file file;
    struct code_list code;
};

struct code_place {
    uint64_t offset; /* in the file or in the JIT's function; for the kernel, the address */
    uint32_t module;
    uint32_t jit_function; /* in the module's code list */
};

struct perf_place {
    struct code_place at;
    struct tally self;
};

struct perf_stack {
    const uint32_t *places; /* from the leaf on; a caller's place is the last byte of its call */
    uint32_t depth;
    uint32_t thread, event;
    struct tally tally;
};

struct place_pair {
    uint32_t from, to;
    uint64_t count;
};
typedef VECTOR(struct place_pair) place_pair_vector;

struct perf_event_total {
    const char *name;
    uint64_t samples;
    uint32_t summed_with; /* the same event on the first kind of core; usually its own index */
    bool counts_time;     /* its weights are nanoseconds */
};

struct perf_thread_total {
    struct tally self;
    bool is_selected;
};

/* Code that the kernel generated while perf ran, such as a BPF program. */
struct kernel_code {
    uint64_t address, size;
    const char *name;
};

struct perf_kernel {
    const char *anchor; /* a symbol whose address was recorded; "" if there is none */
    uint64_t anchor_address;
    const char *saved_symbols; /* the path of the kallsyms that --kcore saves, or NULL */
    VECTOR(struct kernel_code) generated;
};

/* The strings must outlive the profile. */
struct perf_options {
    const char *event; /* NULL for the first that has samples */
    struct thread_filter threads;
    const_string_vector binaries; /* to try before the recorded paths */
    const char *kallsyms;         /* the kernel's symbol list; NULL to search for it */
    bool with_stacks, with_branches;
    bool with_all_events; /* keep the stacks of the other events too */
    bool opens_files;     /* read the binaries, jitdumps and perf maps that the recording names */
};

struct perf_profile {
    const char *path;
    struct perf_options options;
    VECTOR(struct perf_event_total) events;
    uint32_t event;           /* the chosen one; only stacks have figures of the others */
    const char *event_name;   /* on a hybrid processor, it names the event of each kind of core */
    const char *other_events; /* their names, with commas between; "" if there are none */
    struct tally total;
    uint64_t lost_samples, incomplete_stacks;
    size_t process_count;
    bool has_call_chains;

    profile_thread_vector threads; /* all that have samples, selected or not */
    VECTOR(struct perf_thread_total) thread_totals;
    VECTOR(struct perf_module) modules;
    VECTOR(struct perf_place) places;
    VECTOR(struct perf_stack) stacks;
    place_pair_vector branches; /* taken */
    place_pair_vector runs;     /* straight-line code from a branch's target to the next branch */
    struct perf_kernel kernel;

    VECTOR(struct error) warnings;
    size_t dropped_warnings;
    struct error spare_warning;
    struct arena arena;
};

/* A damaged recording is read up to the damage, with a warning. Free the profile even after a
 * failure. */
bool perf_profile_read(struct perf_profile *profile, const struct file *file,
                       const struct perf_options *options, struct error *err);
void perf_profile_free(struct perf_profile *profile);

/* Returns a warning for the caller to fill in. Past the first few, warnings are only counted. */
struct error *perf_profile_warning(struct perf_profile *profile);

static inline void tally_add(struct tally *sum, struct tally more)
{
    sum->samples += more.samples;
    sum->weight = add_saturating(sum->weight, more.weight);
}
