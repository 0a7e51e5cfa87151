/* Keeps the process alive when its profile is truncated. The next access to the slot then raises
 * SIGBUS, and the handler maps anonymous memory over the slot. Every other SIGBUS goes to the
 * action that the program chose.
 *
 * One handler serves all modules of a process. A library installs it from a copy of the runtime
 * that is never unmapped, because the library can be unloaded while the handler is still needed.
 *
 * Each action of the program has a stub of its own, and the stub is what the kernel calls. So the
 * kernel's state alone says which action is current. That stays right when a vfork child resets
 * handlers in its parent's memory, and when another library saves the handler and restores it. */
#include "bus_error.h"

#include "inject.h"
#include "store/system.h"

enum {
    SLOT_LIMIT = 1024,
    DEFAULT_HANDLER = 0,
    IGNORING_HANDLER = 1,
    /* SA_NOCLDSTOP and SA_NOCLDWAIT mean nothing for SIGBUS. Together they mark a stub. */
    FLAGS_OF_STUB = 1 | 2,
    FLAG_INFORMATION = 4,
    FLAG_RESTORER = 0x4000000,
    FLAG_ON_STACK = 0x8000000,
};

/* The kernel's struct sigaction. */
struct action {
    uintptr_t handler;
    uint64_t flags;
    uintptr_t restorer;
    uint64_t mask;
};

struct bus_stub {
    uint8_t code[16];
    uint64_t magic;
    int32_t runtime; /* the distance from this member to the descriptor */
    uint32_t action;
};

struct protected_slot {
    uint64_t start; /* 0 if the entry is free */
    uint64_t size;
    bool (*replace)(void);
};

struct bus_handler {
    uint64_t action_count;
    struct action actions[BUS_ACTION_LIMIT]; /* each is written once */
    bool is_written[BUS_ACTION_LIMIT];
    struct protected_slot slots[SLOT_LIMIT];
};
_Static_assert(sizeof(struct bus_handler) <= RUNTIME_FORK_FLAG - RUNTIME_BUS_HANDLER, "the layout");

extern const struct bus_stub hone_bus_stubs[BUS_ACTION_LIMIT] HIDDEN;
extern const char hone_signal_return[] HIDDEN;

static bool exchange_action(const struct action *wanted, struct action *old)
{
    if (old)
        old->handler = old->flags = old->restorer = old->mask = 0;
    return SYSTEM_CALL(CALL_SIGACTION, SIGNAL_BUS, wanted, old, sizeof wanted->mask) == 0;
}

static bool are_equal(const struct action *a, const struct action *b)
{
    return a->handler == b->handler && a->flags == b->flags && a->restorer == b->restorer &&
           a->mask == b->mask;
}

/* NULL if the action is the program's. */
static const struct bus_stub *stub_in(const struct action *action)
{
    const struct bus_stub *stub = (const struct bus_stub *)action->handler;
    return action->handler > IGNORING_HANDLER && action->handler % sizeof *stub == 0 &&
                   (action->flags & FLAGS_OF_STUB) == FLAGS_OF_STUB && stub->magic == BUS_STUB_MAGIC
               ? stub
               : NULL;
}

static struct bus_handler *handler_of(const struct bus_stub *stub)
{
    return (void *)((uintptr_t)&stub->runtime + (uintptr_t)stub->runtime + RUNTIME_BUS_HANDLER);
}

/* The address of `code` in the copy of the runtime that `handler` belongs to. */
static uintptr_t code_in(const struct bus_handler *handler, const void *code)
{
    return (uintptr_t)code + ((uintptr_t)handler - (uintptr_t)runtime_at(RUNTIME_BUS_HANDLER));
}

/* Returns BUS_ACTION_LIMIT or more if there is no room. */
static uint64_t intern_action(struct bus_handler *handler, const struct action *action)
{
    for (uint64_t i = 0; i < BUS_ACTION_LIMIT; i++)
        if (__atomic_load_n(&handler->is_written[i], __ATOMIC_ACQUIRE) &&
            are_equal(&handler->actions[i], action))
            return i;
    uint64_t index = increment_shared_word(&handler->action_count);
    if (index < BUS_ACTION_LIMIT) {
        handler->actions[index] = *action;
        __atomic_store_n(&handler->is_written[index], true, __ATOMIC_RELEASE);
    }
    return index;
}

/* Replaces `current` with `wanted`. If another thread has set an action meanwhile, that one wins.
 */
static void replace_action(const struct action *current, const struct action *wanted)
{
    struct action old;
    if (exchange_action(wanted, &old) && !are_equal(&old, current))
        exchange_action(&old, NULL);
}

/* An ignored signal stays ignored, because exec passes that on. */
static void install(struct bus_handler *handler, const struct action *current)
{
    if (stub_in(current) || current->handler == IGNORING_HANDLER)
        return;
    uint64_t index = intern_action(handler, current);
    if (index >= BUS_ACTION_LIMIT)
        return;
    struct action wanted = *current;
    if (current->handler == DEFAULT_HANDLER) {
        wanted.flags = FLAG_RESTORER | FLAG_ON_STACK;
        wanted.restorer = code_in(handler, hone_signal_return);
    }
    wanted.handler = code_in(handler, &hone_bus_stubs[index]);
    wanted.flags |= FLAGS_OF_STUB | FLAG_INFORMATION;
    replace_action(current, &wanted);
}

void suspend_bus_handler(void)
{
    struct action current;
    const struct bus_stub *stub = exchange_action(NULL, &current) ? stub_in(&current) : NULL;
    if (stub)
        replace_action(&current, &handler_of(stub)->actions[stub->action]);
}

void resume_bus_handler(void)
{
    struct action current;
    if (state()->bus_handler && exchange_action(NULL, &current))
        install(state()->bus_handler, &current);
}

/* NULL where the system forbids making memory executable. */
static struct bus_handler *copy_runtime(void)
{
    enum { READ_EXECUTE = 5 };
    long copy = system_map_zeros(NULL, RUNTIME_FORK_FLAG);
    if (copy < 0)
        return NULL;
    const uint64_t *code = runtime_at(0);
    for (size_t i = 0; i * sizeof *code < hone_descriptor.frames; i++)
        ((uint64_t *)copy)[i] = code[i];
    if (SYSTEM_CALL(CALL_MPROTECT, copy, RUNTIME_STATE, READ_EXECUTE) == 0)
        return (struct bus_handler *)(copy + RUNTIME_BUS_HANDLER);
    system_unmap((void *)copy, RUNTIME_FORK_FLAG);
    return NULL;
}

static uint64_t mapped_slot_size(void)
{
    return (hone_descriptor.slot_size + POOL_ALIGNMENT - 1) & -(uint64_t)POOL_ALIGNMENT;
}

static bool replace_slot(void)
{
    if (system_map_zeros(runtime_at(RUNTIME_SLOT), mapped_slot_size()) < 0)
        return false;
    if (!may_be_confined())
        store_warn(&state()->pool.store, "the profile was truncated while in use", 0,
                   "this run is not counted", NULL);
    return true;
}

void protect_slot(void)
{
    struct action current;
    if (!exchange_action(NULL, &current))
        return;
    const struct bus_stub *stub = stub_in(&current);
    struct bus_handler *handler = stub                  ? handler_of(stub)
                                  : state()->is_library ? copy_runtime()
                                                        : runtime_at(RUNTIME_BUS_HANDLER);
    if (!handler)
        return;
    for (struct protected_slot *slot = handler->slots; slot < handler->slots + SLOT_LIMIT; slot++) {
        if (compare_and_swap(&slot->start, 0, (uintptr_t)runtime_at(RUNTIME_SLOT)) == 0) {
            slot->replace = replace_slot;
            __atomic_store_n(&slot->size, mapped_slot_size(), __ATOMIC_RELEASE);
            break;
        }
    }
    state()->bus_handler = handler;
    install(handler, &current);
}

void stop_protecting_slot(void)
{
    struct bus_handler *handler = state()->bus_handler;
    for (size_t i = 0; handler && i < SLOT_LIMIT; i++) {
        if (handler->slots[i].start == (uintptr_t)runtime_at(RUNTIME_SLOT)) {
            handler->slots[i].size = 0;
            __atomic_store_n(&handler->slots[i].start, 0, __ATOMIC_RELEASE);
            return;
        }
    }
}

static bool replace_slot_at(const struct bus_handler *handler, uintptr_t address)
{
    for (const struct protected_slot *slot = handler->slots; slot < handler->slots + SLOT_LIMIT;
         slot++)
        if (address - slot->start < __atomic_load_n(&slot->size, __ATOMIC_ACQUIRE))
            return slot->replace();
    return false;
}

/* A fault happens again once the handler returns. Any other SIGBUS has to be sent again. */
static void take_default_action(const struct action *action, int code)
{
    enum { LAST_REPEATING_CODE = 4 }; /* BUS_MCEERR_AR */
    exchange_action(action, NULL);
    if (code <= 0 || code > LAST_REPEATING_CODE)
        SYSTEM_CALL(CALL_TGKILL, system_process_id(), SYSTEM_CALL(CALL_GETTID), SIGNAL_BUS);
}

/* This may run in a copy of the runtime, which has no state but its struct bus_handler. The
 * program's handler is reached by a tail call, so that it can unwind to the interrupted code. */
void hone_on_bus_error(int number, struct signal_information *information, void *context,
                       uint32_t action)
{
    const struct bus_handler *handler = runtime_at(RUNTIME_BUS_HANDLER);
    const struct action *chosen = &handler->actions[action];
    /* A handler that passes the signal on to an earlier one may give no information. */
    int code = information ? information->code : 0;
    if (code > 0 && replace_slot_at(handler, information->address))
        return;
    if (chosen->handler == DEFAULT_HANDLER)
        take_default_action(chosen, code);
    else
        ((void (*)(int, void *, void *))chosen->handler)(number, information, context);
}
