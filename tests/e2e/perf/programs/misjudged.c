/* The compiler is told the opposite of what happens, so its layout jumps where it need not. */
#include <stdio.h>
#include <stdlib.h>

#define MISJUDGED(condition) __builtin_expect(!!(condition), 0)
#define WORK(x) x = x * 2654435761u + 1, x ^= x >> 13, x = x * 40503 + 7, x ^= x >> 7, x *= x | 1
volatile unsigned rare;

static __attribute__((noinline)) unsigned step(unsigned x, unsigned i)
{
    if (MISJUDGED(i % 64 != 1)) WORK(x); else rare += x;
    if (MISJUDGED(i % 32 != 2)) WORK(x), WORK(x); else rare ^= x;
    if (MISJUDGED(i % 16 != 3)) WORK(x); else rare -= x;
    return x;
}

static __attribute__((noinline)) unsigned other(unsigned x, unsigned i)
{
    switch (i % 5) {
    case 0: return x + rare;
    case 1: return x * 3;
    case 2: return x ^ rare;
    case 3: return x >> 1;
    default: return ~x;
    }
}

static unsigned (*volatile indirect)(unsigned, unsigned) = other;

int main(int argc, char **argv)
{
    unsigned x = 1, count = atoi(argv[argc - 1]);
    for (unsigned i = 0; i < count; i++)
        x = i % 8 ? step(x, i) : indirect(x, i);
    printf("%u %u\n", x, rare);
}
