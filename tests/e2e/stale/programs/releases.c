/* Two releases of one program. The second moves its functions and data, changes a structure's
 * layout, adds checks and cases, moves code into a new function, and drops a function. */
#include "../../rewrite/programs/part.h"

struct account {
#if RELEASE > 1
    long owner[3];
#endif
    long balance, limit;
    unsigned flags, visits;
};

static struct account accounts[16];

#if RELEASE > 1
OPAQUE static void complain(const char *what, long value)
{
    printf("%s: %ld\n", what, value);
}

OPAQUE static unsigned mix(unsigned x)
{
    for (int i = 0; i < 3; i++)
        x = x & 4 ? x * 5 + 1 : x ^ x >> 3;
    return x;
}
#else
OPAQUE static unsigned dropped(unsigned x)
{
    return x % 1000003 + x / 77;
}
#endif

OPAQUE static long deposit(struct account *a, long amount)
{
    HERE();
    if (amount == 123456789)
        puts("a lucky deposit");
    return a->balance += amount;
}

OPAQUE static long withdraw(struct account *a, long amount)
{
    HERE();
#if RELEASE > 1
    if (amount < 0)
        complain("a negative amount", amount);
#endif
    if (__builtin_expect(a->balance - amount >= a->limit, 0))
        return a->balance -= amount / 4;
    a->flags |= 2;
    return -1;
}

OPAQUE static long audit(struct account *a, long amount)
{
    printf("audit %ld %u\n", a->balance % (amount + 1), a->flags);
    return 0;
}

#if RELEASE > 1
static long (*const volatile actions[])(struct account *, long) = {audit, withdraw, deposit};
#define ACTION(i) actions[2 - (i)]
#else
static long (*const volatile actions[])(struct account *, long) = {deposit, withdraw, audit};
#define ACTION(i) actions[i]
#endif

OPAQUE static unsigned evaluate(unsigned operation, unsigned x)
{
    HERE();
    switch (operation) {
    case 0:
        return x + 19;
    case 1:
        return x * x + 3;
    case 2:
        return x >> 2 | 1;
    case 3:
        return ~x - 0x1234;
    case 4:
        printf("operation four of %u\n", x);
        return x;
    case 5:
        return x / 9;
#if RELEASE > 1
    case 6:
        complain("operation six", x);
        return 6;
#endif
    default:
        return 1;
    }
}

OPAQUE static unsigned checksum(const struct account *a)
{
    unsigned sum = a->flags;
    HERE();
    for (long rest = a->balance; rest > 0; rest >>= 3)
        sum = __builtin_expect(rest % 11 != 0, 0) ? sum * 31 + (unsigned)rest : sum ^ 0x55aa;
#if RELEASE > 1
    return mix(sum) + 1;
#else
    return dropped(sum) + 1;
#endif
}

void exercise(bool is_test)
{
    uint32_t seed = is_test ? 99 : 1;
    unsigned sum = 0;
    for (int i = 0; i < 5000; i++) {
        unsigned choice = next_random(&seed);
        struct account *a = &accounts[choice % 16];
        a->visits++;
        sum += (unsigned)ACTION(is_test && i % 1000 == 0 ? 2 : choice % 37 == 0)(a, choice % 997);
        sum += evaluate(is_test && i % 1000 < 3 ? 4 + i % 1000 : choice >> 8 & 3, sum);
        sum += checksum(a);
    }
    printf("sum %u\n", sum);
}
