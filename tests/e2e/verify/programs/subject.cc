// A small program with all that the self-check looks at: jump tables, virtual and indirect calls,
// inlining, identical functions, exceptions and backtraces. One run takes every path.
#include <execinfo.h>
#include <stdio.h>

#define APART extern "C" __attribute__((noipa))

static unsigned depths;

#ifdef GAP
char gap[GAP]; // puts the copies out of a direct jump's reach on AArch64
#endif

struct Shape {
    virtual int area(int x) const = 0;
};
struct Square : Shape {
    int area(int x) const override;
};
struct Strip : Shape {
    int area(int x) const override;
};

APART int leaf(int x) { return x * 3 + 1; }

APART int thrower(int x)
{
    void *frames[32];
    depths += backtrace(frames, 32);
    if (x % 2)
        throw x;
    return x + 1;
}

#define BODY(x) { unsigned sum = 0; for (int i = 0; i < 8 + x % 3; i++) sum = sum * 7 + leaf(x + i); return sum; }
__attribute__((noipa)) int Square::area(int x) const BODY(x * 2)
__attribute__((noipa)) int Strip::area(int x) const BODY(x * 5)
APART int twin_a(int x) BODY(x)
APART int twin_b(int x) BODY(x)

APART int early_exit(int x) { return __builtin_expect(x % 97 != 0, 1) ? x ^ 5 : thrower(x) * 7; }
APART int twice(int x) { return x * 2; }
APART int less(int x) { return x - 9; }

// On x86-64, the flags are live on every edge between the comparison and the setcc.
APART int three_way(int a, int b)
{
#ifdef __x86_64__
    asm("cmp %2, %1; jl 1f; not %0; 1: sete %b0" : "+&q"(a) : "r"(a), "r"(b) : "cc");
#endif
    return a < b ? leaf(a) : a == b ? twice(b) + 1 : less(a) + 2;
}

APART int choose(unsigned kind, int x)
{
    switch (kind) {
    case 0: return leaf(x) + 1;
    case 1: return twin_a(x) - 2;
    case 2: return twin_b(x) ^ 3;
    case 3: return x * x;
    case 4: return twice(x) | 4;
    case 5: return less(x) * 5;
    case 6: return x >> 1;
    case 7: return three_way(x % 3, 1) + 7;
    case 8: return x / 3;
    case 9: return leaf(x + 9) % 11;
    case 10: return twice(x) % 13;
    case 11: return less(x) / 17;
    default: return -1;
    }
}

APART int work(const Shape *shape, int (*f)(int), int x)
{
    try {
        return shape->area(x) + f(x) + early_exit(x) + choose(x % 5 ? 3 : x % 13, x);
    } catch (int thrown) {
        return -thrown;
    }
}

int main()
{
    static const Square square;
    static const Strip strip;
    const Shape *shapes[] = {&square, &square, &strip};
    int (*const functions[])(int) = {twice, twice, twice, twice, twice, less, less, leaf};
    unsigned sum = 0;
    for (int i = 0; i < 1000; i++)
        sum = sum * 31 + work(shapes[i % 3], functions[i % 8], i);
    printf("%u %u\n", sum, depths);
}
