/* The injected runtime's state, and what its C and assembly call in each other. The runtime may run
 * before the C library does, and never calls it. docs/counting.md describes what it does. */
#pragma once
#include "descriptor.h"
#include "store/pool.h"

#include <elf.h>

#define HIDDEN __attribute__((visibility("hidden")))

extern const struct descriptor hone_descriptor HIDDEN;

static inline void *runtime_at(int64_t distance)
{
    return (void *)((uintptr_t)&hone_descriptor + (uintptr_t)distance);
}

/* Whether the address is in this module, up to the runtime. */
static inline bool is_in_module(uintptr_t address)
{
    return address - (uintptr_t)runtime_at(hone_descriptor.image_start) <
           (uintptr_t)-hone_descriptor.image_start;
}

/* What the auxiliary vector says. All zero if it cannot be read. */
struct process_facts {
    const Elf64_Phdr *program_headers; /* of the main program */
    uint64_t program_header_count, page_size;
    bool trusts_environment; /* AT_SECURE is 0 */
};

enum stage { NOT_STARTED, STARTING, STARTED };

struct state {
    struct pool pool;
    struct process_facts facts;
    uint64_t stage;      /* an enum stage */
    uint64_t process_id; /* kept current only where the kernel does not wipe the fork flags */
    uint64_t is_joining; /* a thread is giving this process a slot */
    bool kernel_wipes_flags;
    bool ran_before_start;
    bool is_library;
    bool is_confined; /* the module has tried to install a seccomp filter */
    bool imports_are_wrapped;
    uintptr_t import_targets[IMPORT_LIMIT];
    struct bus_handler *bus_handler; /* NULL without one */
    uint64_t bus_handler_is_suspended;
};
_Static_assert(sizeof(struct state) <= RUNTIME_BUS_HANDLER - RUNTIME_STATE, "the layout");

static inline struct state *state(void)
{
    return runtime_at(RUNTIME_STATE);
}

/* The kernel zeroes these in a forked child. */
struct fork_flags {
    uint64_t skips_check; /* the assembly tests this, and calls hone_notice_fork if it is zero */
    uint64_t is_same_process;
};

static inline struct fork_flags *fork_flags(void)
{
    return runtime_at(RUNTIME_FORK_FLAG);
}

/* process.c. The first returns the program's own entry point. */
void *hone_start_program(long *initial_stack);
void hone_on_init(int argc, char **argv, char **environment);
void hone_on_fini(void);
void hone_notice_fork(void);

/* environment.c. `initial_environment` is the array on the initial stack, and `environment` the
 * current one. Each is read from /proc if it is NULL. */
void read_process_facts(char **initial_environment, struct process_facts *facts);
bool name_profile(char **environment);

/* seccomp.c. Whether a system call of the runtime's could break a filter that was installed after
 * start-up. It makes none itself. */
bool may_be_confined(void);

/* imports.c */
struct import_call {
    long arguments[2];
    uintptr_t target; /* set by hone_before_import */
    uint64_t index;   /* in the descriptor's imports */
};
void wrap_imports(void);
void hone_before_import(struct import_call *call);
void hone_after_import(const struct import_call *call);
void hone_notice_system_call(long number, long first);

/* targets.c. For a target that is not the one in the site's own entry. */
void hone_count_target(struct target_entry *site, uint64_t target, bool is_atomic);
