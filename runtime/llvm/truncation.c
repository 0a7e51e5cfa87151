/* Each module has its own copy of this code, and a process has one action for SIGBUS. So the
 * modules share a registry, and any one's handler serves them all. A module finds the registry
 * through the action itself: its address is kept in the signal mask, which matters only while the
 * handler runs.
 */
#include "truncation.h"

#include "store/memory.h"

#include <signal.h>

enum {
    MODULE_LIMIT = 4096,
    /* The kernel clears bits 8 and 18 of a mask, for SIGKILL and SIGSTOP. */
    MASK_MARK = 0x3c0a1, /* the last digit is the version of struct registry */
    MASK_MARK_BITS = 20,
    PAGE_BITS = 12,
};

typedef void signal_handler(int, siginfo_t *, void *);

static struct registry {
    struct watcher {
        truncation_handler *replace; /* NULL if the entry is free */
        signal_handler *on_signal;
    } watchers[MODULE_LIMIT];
} * registry;
static struct watcher *own;

static struct registry *registry_of(const struct sigaction *action)
{
    uint64_t mask;
    memcpy(&mask, &action->sa_mask, sizeof mask);
    return action->sa_flags & SA_SIGINFO && mask % (1U << MASK_MARK_BITS) == MASK_MARK
               ? (struct registry *)(mask >> MASK_MARK_BITS << PAGE_BITS)
               : NULL;
}

/* NULL for the default action. */
static void set_handler(signal_handler *handler)
{
    struct sigaction action = {.sa_handler = SIG_DFL};
    if (handler) {
        uint64_t mask = (uintptr_t)registry >> PAGE_BITS << MASK_MARK_BITS | MASK_MARK;
        action = (struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
        memcpy(&action.sa_mask, &mask, sizeof mask);
    }
    sigaction(SIGBUS, &action, NULL);
}

static void on_signal(int number, siginfo_t *information, void *context)
{
    (void)context;
    /* A program's handler that passes the signal on may give no information. */
    bool is_fault =
        information && information->si_code > 0 && information->si_code != BUS_MCEERR_AO;
    for (size_t i = 0; is_fault && i < MODULE_LIMIT; i++) {
        truncation_handler *replace = registry->watchers[i].replace;
        if (replace && replace((uintptr_t)information->si_addr))
            return;
    }
    /* A fault happens again once this returns. Any other signal has to be sent again. */
    set_handler(NULL);
    if (!is_fault)
        raise(number);
}

void truncation_watch(truncation_handler *handler)
{
    struct sigaction current;
    if (own || sigaction(SIGBUS, NULL, &current) != 0)
        return;
    bool is_first = current.sa_handler == SIG_DFL;
    registry = is_first ? take_pages(sizeof *registry) : registry_of(&current);
    for (size_t i = 0; registry && !own && i < MODULE_LIMIT; i++)
        if (compare_and_swap((uint64_t *)&registry->watchers[i].replace, 0, (uintptr_t)handler) ==
            0)
            own = &registry->watchers[i];
    if (own)
        own->on_signal = on_signal;
    if (own && is_first)
        set_handler(on_signal);
}

void truncation_unwatch(void)
{
    struct sigaction current;
    if (!own)
        return;
    own->on_signal = NULL;
    __atomic_store_n(&own->replace, NULL, __ATOMIC_RELEASE);
    own = NULL;
    if (sigaction(SIGBUS, NULL, &current) != 0 || current.sa_sigaction != on_signal)
        return;
    signal_handler *successor = NULL;
    for (size_t i = 0; !successor && i < MODULE_LIMIT; i++)
        successor = registry->watchers[i].on_signal;
    set_handler(successor);
    if (!successor)
        return_pages(registry, sizeof *registry);
}
