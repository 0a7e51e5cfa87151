// Calls that can be inlined or guessed, and inputs on which the usual path is not the one taken.
#include <execinfo.h>
#include <csignal>
#include <cstdio>
#include <stdexcept>
extern "C" {
#include "part.h"
}

#define APART extern "C" __attribute__((noipa))

static int depth_seen;

APART int slow_path(int x)
{
    void *frames[64];
    depth_seen += backtrace(frames, 64);
    if (x % 3 == 0)
        throw std::runtime_error("slow");
    return x + 1;
}

APART void nothing() {}
APART int leaf(int x) { return x * 3 + 1; }
APART int wrapper(int x) { return leaf(x + 2); }
APART int early_exit(int x) { return __builtin_expect(x < 100000, 1) ? x ^ 5 : slow_path(x) * 7; }
APART int loads(const int *p) { return *p + 1; }
APART int twice(int x) { return x * 2; }
APART int less(int x) { return x - 9; }
APART int passes_on(int (*f)(int), int x) { return f(x); }

APART int work(int (*f)(int), int x, const int *p)
{
    nothing();
    try {
        return leaf(x) + wrapper(x) + early_exit(x) + loads(p) + f(x) + passes_on(f, x + 1);
    } catch (const std::runtime_error &) {
        return -1;
    }
}

static void throw_instead(int) { throw std::runtime_error("fault"); }

extern "C" void exercise(bool is_test)
{
    int (*const targets[])(int) = {twice, twice, twice, less, slow_path, leaf};
    unsigned sum = 0;
    for (int i = 0; i < 6000; i++) {
        sum = sum * 31 + work(targets[i % (is_test ? 6 : 4)], is_test ? i * 19 : i, &i);
        HERE();
    }
    // A fault in inlined code, turned into an exception, lands where the call's would.
    struct sigaction action = {};
    action.sa_handler = throw_instead;
    sigaction(SIGSEGV, &action, nullptr);
    int value = 4;
    printf("%u %d %d\n", sum, depth_seen, work(twice, 1, is_test ? nullptr : &value));
}
