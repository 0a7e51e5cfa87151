/* A timer interrupts counted code at any instruction. The handler unwinds the stack, which must
 * lead to the same outermost frame each time. */
#include "part.h"

#include <signal.h>
#include <sys/time.h>
#include <unwind.h>

static volatile unsigned long interrupts, lost;
static uintptr_t outermost;

OPAQUE static unsigned leaf(unsigned x) { return x & 1 ? x * 3 : x / 5; }
OPAQUE static unsigned other(unsigned x) { return x ^ 9; }
static unsigned (*volatile functions[])(unsigned) = {leaf, other};

/* Has no frame, so its return address is in x30 throughout. */
OPAQUE static unsigned passes_on(unsigned x) { return functions[x >> 1 & 1](x); }
OPAQUE static unsigned work(unsigned x) { return functions[x & 1](x) + passes_on(x); }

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

static void start_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 200}}, NULL);
}

static void on_timer(int number)
{
    lost += find_outermost() != outermost;
    interrupts += work((unsigned)number) != 0;
}

void exercise(bool is_test)
{
    outermost = find_outermost();
    signal(SIGALRM, on_timer);
    HERE();
    for (unsigned i = 0, round = 0; round < (is_test ? 1000 : 10); round++)
        for (start_timer(); interrupts == round; i++)
            work(i);
    printf("the unwinder was lost %lu times\n", lost);
}
