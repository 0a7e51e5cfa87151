// With -fnon-call-exceptions, a signal handler throws from the middle of a block.
#include "part.h"

#include <signal.h>

static unsigned cleaned;
struct Guard { OPAQUE ~Guard() { cleaned++; } };

OPAQUE static unsigned load(const volatile unsigned *pointer, unsigned x)
{
    try {
        Guard guard;
        HERE();
        if (x & 1)
            x *= 3;
        return x + *pointer;
    } catch (int number) {
        return x - number;
    }
}

void exercise(bool is_test)
{
    struct sigaction action = {};
    action.sa_handler = [](int number) { throw number; };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    unsigned sum = 1, value = 8;
    for (unsigned i = 0; i < 2000; i++)
        sum += load(is_test && i % 7 == 0 ? nullptr : &value, sum + i);
    printf("%u %u\n", sum, cleaned);
}
