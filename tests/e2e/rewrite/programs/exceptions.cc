// Exceptions that training throws, and others that it never does, through frames of all kinds.
#include "part.h"

#include <exception>

namespace {

unsigned trace;
void note(unsigned event) { trace = trace * 31 + event; }

struct Guard {
    unsigned id;
    OPAQUE ~Guard() { note(id + 100 * std::uncaught_exceptions()); }
};

struct Base { virtual ~Base() {} virtual unsigned code() const { HERE(); return 1; } };
struct Derived : Base { unsigned code() const override { HERE(); return 2; } };
struct Other { long padding[9]; unsigned value; };

OPAQUE unsigned thrower(unsigned kind, unsigned x)
{
    Guard guard{1};
    HERE();
    switch (kind) {
    case 1: throw int(x);
    case 2: throw Derived();
    case 3: throw Other{{}, x};
    case 4: throw "text";
    case 5: throw 2.5;
    case 6: throw Base();
    }
    return x + 1;
}

// Values live in saved registers across the call, and some arguments go on the stack.
OPAQUE unsigned many(unsigned kind, unsigned a, unsigned b, unsigned c, unsigned d, unsigned e,
                     unsigned f, unsigned g, unsigned h, unsigned i)
{
    try {
        return thrower(kind, a) + b * c;
    } catch (int value) {
        HERE();
        return value + a + b + c + d + e + f + g + h + i;
    }
}

OPAQUE unsigned rethrower(unsigned kind, unsigned x)
{
    Guard outer{2};
    try {
        Guard inner{3};
        char *scratch = (char *)__builtin_alloca(16 + x % 64);
        __asm__ volatile("" : : "r"(scratch) : "memory");
        return many(kind, x, x + 1, x * 2, x ^ 3, x >> 1, x * x, x - 9, ~x, x | 5);
    } catch (const Base &error) {
        HERE();
        note(error.code());
        throw;
    } catch (const char *text) {
        try {
            thrower(1, x);
        } catch (...) {
            note(text[0]);
        }
        throw Other{{}, 4};
    }
}

unsigned comparison_kind;
int compare(const void *, const void *) { return (int)thrower(comparison_kind, 0); }

OPAQUE unsigned catcher(unsigned kind, unsigned x)
{
    std::exception_ptr saved;
    try {
        Guard guard{4};
        return rethrower(kind, x);
    } catch (const Derived &error) {
        HERE();
        return x + error.code();
    } catch (Other other) {
        return other.value;
    } catch (...) {
        saved = std::current_exception();
    }
    try {
        std::rethrow_exception(saved);
    } catch (double value) {
        return unsigned(value * 2);
    } catch (const Base &error) {
        return error.code();
    }
}

OPAQUE unsigned initialised_once(unsigned kind)
{
    static unsigned value = thrower(kind, 41);
    return value;
}

OPAQUE void must_not_throw(unsigned kind) noexcept
{
    note(thrower(kind, 0));
}

} // namespace

void exercise(bool is_test)
{
    uint32_t seed = 5;
    unsigned sum = 0;
    for (unsigned i = 0; i < 600; i++) {
        sum = sum * 3 + catcher(next_random(&seed) % (is_test ? 7 : 3), sum + i);
        must_not_throw(0);
        try {
            sum += initialised_once(is_test && i < 2);
            comparison_kind = is_test && i % 50 == 0;
            int pair[2] = {1, 2};
            qsort(pair, 2, sizeof *pair, compare);
        } catch (int) {
            sum++;
        }
    }
    printf("%u %u\n", sum, trace);
    if (!is_test)
        return;
    std::set_terminate([] { puts("terminated"); exit(9); });
    try {
        void (*volatile call)(unsigned) = must_not_throw;
        call(1);
    } catch (...) {
        puts("an exception left a noexcept function");
    }
}
