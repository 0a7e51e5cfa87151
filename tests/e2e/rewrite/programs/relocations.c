/* What the loader, or a static program's start-up code, fills in. */
#include "part.h"

#ifdef WITH_DLSYM
#include <dlfcn.h>
#endif

typedef unsigned step(unsigned);

OPAQUE unsigned first_step(unsigned x) { HERE(); return x * 3 + 1; }
OPAQUE static unsigned second_step(unsigned x) { HERE(); return x ^ x >> 4; }
OPAQUE static unsigned untrained_step(unsigned x) { return x - 99; }

/* RELR can describe only the pointers at even addresses. */
static const struct __attribute__((packed)) { char tag; step *function; } packed[] = {
    {1, first_step}, {2, second_step}, {3, first_step}, {4, untrained_step}};
static step *const aligned[] = {first_step, second_step, second_step, untrained_step};

static step *resolve(void) { return second_step; }
unsigned resolved(unsigned) __attribute__((ifunc("resolve")));
static step *resolve_late(void) { return untrained_step; }
unsigned resolved_late(unsigned) __attribute__((ifunc("resolve_late")));
static step *volatile pointer_to_resolved = resolved;

__thread unsigned general_dynamic = 5;
static __thread unsigned local_dynamic[2];
__thread unsigned initial_exec __attribute__((tls_model("initial-exec")));

OPAQUE static unsigned use_threads_own(unsigned x)
{
    HERE();
    local_dynamic[x & 1] += general_dynamic += x;
    return initial_exec += local_dynamic[0] ^ local_dynamic[1];
}

/* The end of the first section is the address of the function in the second. A section whose
 * end the program knows stays in the original. */
__attribute__((section("first_code"), aligned(1))) OPAQUE unsigned in_first(unsigned x) { return x + 5; }
__attribute__((section("next_code"), aligned(1))) OPAQUE unsigned in_next(unsigned x) { return x * 9; }
extern const char __start_first_code[], __stop_first_code[];
static const char *const volatile bounds[] = {__start_first_code, __stop_first_code};

static unsigned constructed;
__attribute__((constructor)) static void construct(void)
{
    for (int i = 0; i < 100; i++)
        constructed = first_step(constructed);
}

void exercise(bool is_test)
{
    unsigned x = constructed;
    for (unsigned i = 0; i < 3000; i++) {
        unsigned which = (x >> 8) % (is_test ? 4 : 3);
        x += packed[which].function(x) + aligned[which](i) + (packed[which].function == aligned[which]);
        x += resolved(x) + pointer_to_resolved(i) + use_threads_own(x) + in_first(x) + in_next(i);
        if (is_test && i == 2000)
            x += resolved_late(x);
    }
    printf("%u; a section of %td and %td bytes; %d\n", x, bounds[1] - bounds[0],
           __stop_first_code - __start_first_code, pointer_to_resolved == resolved);
#ifdef WITH_DLSYM
    step *found = (step *)dlsym(RTLD_DEFAULT, "first_step");
    Dl_info about;
    printf("%u %d %d %s\n", found(x), found == first_step, found == aligned[0],
           dladdr((void *)found, &about) ? about.dli_sname : "unknown");
#endif
}
