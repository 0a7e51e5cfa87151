/* Every way in which compiled code comes by the address of code. */
#include "part.h"

enum { ROUNDS = 3000, PROGRAM_SIZE = 200 };

__attribute__((cold)) OPAQUE static unsigned rare(unsigned x) { return x * 31 + 7; }

/* GCC moves the cases that call rare() to a .cold part, which then shares the table. */
OPAQUE static unsigned split_switch(unsigned kind, unsigned x)
{
    switch (kind) {
    case 0: x += 3; break;
    case 1: x ^= x >> 3; break;
    case 2: x *= 5; break;
    case 3: x -= kind << 4; /* fall through */
    case 4: x = ~x; break;
    case 5: x = rare(x) + 1; break;
    case 6: x = rare(rare(x)) ^ 9; break;
    case 7: x = x << 7 | x >> 25; break;
    case 9: x /= 3; break;
    default: x = rare(kind + x); break;
    }
    HERE();
    return x;
}

/* No comparison bounds the first table, and the second follows it, looking just like it. */
OPAQUE static unsigned unbounded_switch(unsigned outer, unsigned inner, unsigned x)
{
    switch (outer) {
    case 0: x += 11; break;
    case 1: x *= 9; break;
    case 2: x ^= 0x5555; break;
    case 3: x >>= 1; break;
    case 4: x = rare(x); break;
    case 5: x = -x; break;
    default: __builtin_unreachable();
    }
    switch (inner & 7) {
    case 0: x += 1; break;
    case 1: x *= 3; break;
    case 2: x ^= 0xff00; break;
    case 3: x <<= 1; break;
    case 4: x -= 77; break;
    case 5: x |= 64; break;
    case 6: x &= ~8u; break;
    case 7: x = x * x + 1; break;
    }
    HERE();
    return x;
}

/* The table's address is loaded once, far from the jump. */
OPAQUE static unsigned switch_in_loop(const unsigned char *code, unsigned x)
{
    for (;; HERE()) {
        switch (*code++) {
        case 0: return x;
        case 1: x += *code; continue;
        case 2: x *= 7; continue;
        case 3: x ^= x >> 5; continue;
        case 4: x = rare(x); continue;
        case 5: x -= 1000; continue;
        case 6: x = x & 1 ? x * 3 + 1 : x / 2; continue;
        }
    }
}

#define HANDLERS \
    stop: return x; \
    add: x += 13; HERE(); NEXT; \
    multiply: x *= 7; HERE(); NEXT; \
    mix: x ^= x >> 5; HERE(); NEXT; \
    seldom: x = rare(x); NEXT; \
    subtract: x -= 1000; NEXT; \
    halve: if (x & 1) x = x * 3 + 1; else x /= 2; NEXT;

OPAQUE static unsigned goto_by_address(const unsigned char *code, unsigned x)
{
    static const void *const labels[] = {&&stop, &&add, &&multiply, &&mix, &&seldom, &&subtract, &&halve};
#define NEXT goto *labels[*code++]
    NEXT;
    HANDLERS
#undef NEXT
}

/* GCC cannot take the difference of labels in two parts. */
#ifndef __clang__
__attribute__((optimize("no-reorder-blocks-and-partition")))
#endif
OPAQUE static unsigned goto_by_difference(const unsigned char *code, unsigned x)
{
    static const int distances[] = {0, &&add - &&stop, &&multiply - &&stop, &&mix - &&stop,
                                    &&seldom - &&stop, &&subtract - &&stop, &&halve - &&stop};
#define NEXT goto *(&&stop + distances[*code++])
    NEXT;
    HANDLERS
#undef NEXT
}

/* The labels leave the function, and are compared both with the table's and with fresh ones. */
static const void *const *exported_labels;
static unsigned labels_recognised;

OPAQUE static unsigned goto_threaded(const void *const *code, unsigned x)
{
    static const void *const labels[] = {&&stop, &&add, &&multiply, &&mix, &&seldom, &&subtract, &&halve};
    if (!code) {
        exported_labels = labels;
        return 0;
    }
    for (const void *const *step = code; *step != &&stop; step++)
        labels_recognised += (*step == &&mix) + 3 * (*step == labels[x % 7]);
#define NEXT goto **code++
    NEXT;
    HANDLERS
#undef NEXT
}

/* The target is read from the table, compared, and then jumped to from the same register. */
OPAQUE static unsigned goto_compared(const unsigned char *code, unsigned x)
{
    static const void *const labels[] = {&&stop, &&add, &&multiply, &&mix, &&seldom, &&subtract, &&halve};
    const void *target, *last = NULL;
#define NEXT do { target = labels[*code++]; x += (target == &&add) + 2 * (target == last); last = target; goto *target; } while (0)
    NEXT;
    HANDLERS
#undef NEXT
}

/* The same code twice, which folding may share but must keep distinct. */
OPAQUE static unsigned twin_a(unsigned x) { HERE(); return x * 17 + (x >> 9); }
OPAQUE static unsigned twin_b(unsigned x) { HERE(); return x * 17 + (x >> 9); }
OPAQUE static unsigned untrained(unsigned x) { return twin_b(x) ^ 0x1234; }

static unsigned (*const constant_functions[])(unsigned) = {twin_a, twin_b, untrained};
static unsigned (*volatile variable_functions[])(unsigned) = {twin_a, twin_b, untrained};

OPAQUE static unsigned call_and_compare(unsigned which, unsigned x)
{
    unsigned (*function)(unsigned) = constant_functions[which];
    __asm__ volatile("" : "+r"(function));
    x += (function == twin_a) + 2 * (function == twin_b) + 4 * (function == variable_functions[which]);
    return function(x);
}

void exercise(bool is_test)
{
    uint32_t seed = is_test ? 99 : 1;
    unsigned char code[PROGRAM_SIZE + 1] = {0};
    const void *threaded[PROGRAM_SIZE + 1];
    goto_threaded(NULL, 0);
    for (int i = 0; i <= PROGRAM_SIZE; i++) {
        if (i < PROGRAM_SIZE)
            code[i] = 1 + next_random(&seed) % (is_test ? 6 : 3);
        threaded[i] = exported_labels[code[i]];
    }
    unsigned sums[8] = {0};
    for (int i = 0; i < ROUNDS; i++) {
        unsigned choice = next_random(&seed);
        sums[0] += split_switch(choice % (is_test ? 12 : 4), sums[0] + i);
        sums[1] += unbounded_switch(choice % (is_test ? 6 : 3), choice >> 4 & (is_test ? 7 : 3), sums[1] + i);
        sums[2] += call_and_compare(choice % (is_test ? 3 : 2), sums[2] + i);
        if (i % 100 != 0)
            continue;
        sums[3] += switch_in_loop(code, choice);
        sums[4] += goto_by_address(code, choice);
        sums[5] += goto_by_difference(code, choice);
        sums[6] += goto_threaded(threaded, choice);
        sums[7] += goto_compared(code, choice);
    }
    for (int i = 0; i < 8; i++)
        printf("%u\n", sums[i]);
    printf("%u labels recognised\n", labels_recognised);
}
