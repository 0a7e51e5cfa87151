/* A perf recording, summed: each sampled address as a place in a module, whichever process and
 * load address it had. Memory follows the number of places and stacks, not of samples. */
#pragma once
#include "base/arena.h"
#include "profile/perf/code_list.h"
#include "profile/perf/recording.h"

enum module_kind { MODULE_UNKNOWN, MODULE_KERNEL, MODULE_FILE, MODULE_JITDUMP, MODULE_PERF_MAP };

/* These two are always there. */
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
    /* For the kernel and for JITs. */
    struct file file;
    struct code_list code;
    bool code_sought;
};

struct code_place {
    uint64_t offset; /* in a file, or in a JIT's function; the kernel's own address */
    uint32_t module;
    uint32_t jit_function; /* in the module's code list */
};

struct perf_place {
    struct code_place at;
    struct tally self;
};

/* Places from the leaf on. A caller's place is the last byte of its call. */
struct perf_stack {
    const uint32_t *places;
    uint32_t depth;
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
};

struct perf_profile {
    const char *path;
    VECTOR(struct perf_event_total) events;
    uint32_t event;   /* the one that was summed */
    bool counts_time; /* its weights are nanoseconds */
    struct tally total;
    uint64_t lost_samples;
    size_t process_count;
    bool has_call_chains;
    bool has_stack_copies; /* from --call-graph dwarf; they are not unwound */

    VECTOR(struct perf_module) modules;
    VECTOR(struct perf_place) places;
    VECTOR(struct perf_stack) stacks;
    place_pair_vector branches; /* taken */
    place_pair_vector runs;     /* from one branch's target straight on to the next branch */

    const char *kernel_anchor; /* a symbol, and where it was */
    uint64_t kernel_anchor_address;

    VECTOR(struct error) warnings;
    struct arena arena;
};

struct perf_options {
    const char *event; /* NULL for the first that has samples */
    bool with_stacks, with_branches;
    bool with_jit; /* read the jitdumps and perf maps that the recording points to */
};

/* What is whole of a damaged recording is read, with a warning. Free the profile either way. */
bool perf_profile_read(struct perf_profile *profile, const struct file *file,
                       const struct perf_options *options, struct error *err);
void perf_profile_free(struct perf_profile *profile);

/* A new warning to fill in. Past a few, they are dropped. */
struct error *perf_profile_warning(struct perf_profile *profile);

static inline void tally_add(struct tally *sum, struct tally more)
{
    sum->samples += more.samples;
    sum->weight = add_saturating(sum->weight, more.weight);
}
