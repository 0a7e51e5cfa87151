/* Stops after every instruction, as a profiler's signal might. The handler runs counted code, and
 * unwinds the stack, which must lead to the same outermost frame each time. x86-64 only. */
#include "part.h"

#include <signal.h>
#include <unwind.h>

static unsigned long steps, lost;
static uintptr_t outermost;

OPAQUE static unsigned leaf(unsigned x)
{
    volatile unsigned red_zone[24];
    for (unsigned i = 0; i < 24; i += 5)
        red_zone[i] = x & 1 ? x * 3 : x + i;
    return red_zone[5] + red_zone[20];
}

OPAQUE static unsigned other(unsigned x) { return x ^ 9; }
static unsigned (*volatile functions[])(unsigned) = {leaf, other};

OPAQUE static unsigned work(unsigned kind, unsigned x)
{
    switch (kind) {
    case 0: return functions[x & 1](x) + 1;
    case 1: return functions[x >> 1 & 1](x);
    case 2: HERE(); return x * 5;
    case 3: return work(0, x + 1) * work(2, x);
    case 4: return leaf(x) - other(x) * x;
    case 5: return x / 7;
    default: return x;
    }
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *last)
{
    *(uintptr_t *)last = _Unwind_GetCFA(context);
    return _URC_NO_REASON;
}

static uintptr_t find_outermost(void)
{
    uintptr_t last = 0;
    _Unwind_Backtrace(visit, &last);
    return last;
}

static void on_step(int number)
{
    steps++;
    lost += find_outermost() != outermost;
    work((unsigned)steps % 3, (unsigned)number);
}

/* Sets or clears the trap flag. */
void set_stepping(unsigned long flag);
__asm__(".text\n.type set_stepping, @function\nset_stepping: .cfi_startproc\n"
        "pushf\n.cfi_adjust_cfa_offset 8\nandq $~0x100, (%rsp)\norq %rdi, (%rsp)\n"
        "popf\n.cfi_adjust_cfa_offset -8\nret\n.cfi_endproc\n.size set_stepping, .-set_stepping");

void exercise(bool is_test)
{
    outermost = find_outermost();
    signal(SIGTRAP, on_step);
    unsigned sum = 0;
    for (unsigned i = 0; i < 1000; i++) {
        set_stepping(i < 40 ? 0x100 : 0);
        sum += work(i % (is_test ? 7 : 4), sum + i);
    }
    printf("%u; stepped: %d; the unwinder was lost %lu times\n", sum, steps > 1000, lost);
}
