/* Watches the module for two things: installing a seccomp filter, and reading or setting the action
 * for SIGBUS. Copies call the runtime before each system call instruction. Calls into the C library
 * are seen by pointing their GOT entries at stubs, which covers code without a copy too. */
#include "bus_error.h"
#include "inject.h"
#include "store/system.h"

enum { STUB_SIZE = 16, PRCTL_SET_SECCOMP = 22, SECCOMP_SET_MODE_FILTER = 1 };

extern const char hone_import_stubs[] HIDDEN;

static uintptr_t stub_of(size_t index)
{
    return (uintptr_t)hone_import_stubs + index * STUB_SIZE;
}

static uintptr_t *entry_of(size_t index)
{
    return runtime_at(hone_descriptor.imports[index].entry);
}

static void wrap(size_t index)
{
    uintptr_t target = __atomic_load_n(entry_of(index), __ATOMIC_RELAXED);
    if (target == 0 || target == stub_of(index))
        return;
    state()->import_targets[index] = target;
    __atomic_store_n(entry_of(index), stub_of(index), __ATOMIC_RELEASE);
}

/* The loader has made the whole pages of PT_GNU_RELRO read-only. */
static bool wrap_protected(size_t index)
{
    enum { READ = 1, READ_WRITE = 3 };
    uintptr_t size = state()->facts.page_size, page = (uintptr_t)entry_of(index) & -size;
    bool is_protected = page >= ((uintptr_t)runtime_at(hone_descriptor.relro_start) & -size) &&
                        page < ((uintptr_t)runtime_at(hone_descriptor.relro_end) & -size);
    if (is_protected && SYSTEM_CALL(CALL_MPROTECT, page, size, READ_WRITE) != 0)
        return false;
    wrap(index);
    if (is_protected)
        SYSTEM_CALL(CALL_MPROTECT, page, size, READ);
    return true;
}

void wrap_imports(void)
{
    bool ok = state()->facts.page_size != 0;
    for (size_t i = 0; ok && i < IMPORT_LIMIT && hone_descriptor.imports[i].kind; i++)
        ok = wrap_protected(i);
    state()->imports_are_wrapped = ok;
}

struct system_request {
    int number, first;
};

static struct system_request request_of(const struct import_call *call)
{
    int first = (int)call->arguments[0];
    switch (hone_descriptor.imports[call->index].kind) {
    case IMPORT_PRCTL:
        return (struct system_request){CALL_PRCTL, first};
    case IMPORT_SIGACTION:
        return (struct system_request){CALL_SIGACTION, first};
    default:
        return (struct system_request){first, (int)call->arguments[1]};
    }
}

static bool is_about_bus_errors(struct system_request request)
{
    return request.number == CALL_SIGACTION && request.first == SIGNAL_BUS;
}

static void before_request(struct system_request request)
{
    if ((request.number == CALL_PRCTL && request.first == PRCTL_SET_SECCOMP) ||
        (request.number == CALL_SECCOMP && request.first <= SECCOMP_SET_MODE_FILTER)) {
        hone_notice_fork(); /* a child's last chance to take a slot */
        state()->is_confined = true;
    } else if (is_about_bus_errors(request)) {
        suspend_bus_handler();
    }
}

void hone_before_import(struct import_call *call)
{
    call->target = state()->import_targets[call->index];
    before_request(request_of(call));
}

void hone_after_import(const struct import_call *call)
{
    /* Lazy binding has just written the function's address over the stub's. */
    if (is_in_module(call->target))
        wrap(call->index);
    if (is_about_bus_errors(request_of(call)))
        resume_bus_handler();
}

void hone_notice_system_call(long number, long first)
{
    struct system_request request = {(int)number, (int)first};
    before_request(request);
    /* The fork check that follows every system call resumes the handler. */
    if (is_about_bus_errors(request)) {
        state()->bus_handler_is_suspended = 1;
        __atomic_store_n(&fork_flags()->skips_check, 0, __ATOMIC_RELEASE);
    }
}
