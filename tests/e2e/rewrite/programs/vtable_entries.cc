// Reads vtable entries, which GCC's bound member functions allow, and compares them with every other
// way of naming a function. Only the test input looks.
#include "part.h"

#include <dlfcn.h>

#define METHOD(body) OPAQUE virtual long value(long n) { HERE(); return body; }
struct Plain { METHOD(n * 3 + n / 7) };
struct Named { METHOD(n * 5 + n / 9) };    // code takes its address
struct Stored { METHOD(n * 7 + n / 11) };  // data holds its address
struct Exported { METHOD(n * 9 + n / 13) };
struct Inherits : Plain {};                // a second table with Plain's entry
struct Relative { METHOD(n * 11 + n / 17) }; // a self-relative offset leads to it
// Identical code, which may share a copy.
struct Twin { OPAQUE virtual long value(long n) { return n * 13 + n / 19; } };
struct OtherTwin { OPAQUE virtual long value(long n) { return n * 13 + n / 19; } };

__asm__(".pushsection offsets, \"a\"\n.balign 4\n.long _ZN8Relative5valueEl - .\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const int32_t __start_offsets[];

typedef long (*Function)(void *, long);
static Function volatile stored = (Function)&Stored::value;

template <class T> OPAQUE static T *make() { return new T; }
template <class T> OPAQUE static long call(T *object, long n) { return object->value(n); }
OPAQUE static Function entry_of(void *object) { return **(Function **)object; }
OPAQUE __attribute__((cold)) static Function named() { return (Function)&Named::value; }

void exercise(bool is_test)
{
    auto plain = make<Plain>();
    auto inherits = make<Inherits>();
    auto by_code = make<Named>();
    auto by_data = make<Stored>();
    auto exported = make<Exported>();
    auto relative = make<Relative>();
    auto twin = make<Twin>();
    auto other_twin = make<OtherTwin>();
    long sum = 0;
    for (long i = 0; i < 3000; i++)
        sum += call(plain, i) + call<Plain>(inherits, i) + call(by_code, i) + call(by_data, i) +
               call(exported, i) + call(relative, i) + call(twin, i) + call(other_twin, i);
    printf("%ld\n", sum);
    if (!is_test)
        return;
    printf("inherited %d\n", entry_of(plain) == entry_of(inherits));
    printf("named %d\n", entry_of(by_code) == named());
    printf("stored %d\n", entry_of(by_data) == stored);
    printf("exported %d\n", (void *)entry_of(exported) == dlsym(RTLD_DEFAULT, "_ZN8Exported5valueEl"));
    printf("relative %d\n", (const char *)entry_of(relative) == (const char *)__start_offsets + *__start_offsets);
    printf("twins %d\n", entry_of(twin) == entry_of(other_twin));
#ifdef RANGE
    extern char __executable_start[] __asm__("__executable_start"), etext[] __asm__("etext");
    printf("in text %d\n", (char *)entry_of(plain) > __executable_start && (char *)entry_of(plain) < etext);
#endif
}
