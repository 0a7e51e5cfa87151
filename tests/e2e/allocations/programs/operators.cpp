#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <new>

#define SITE extern "C" __attribute__((noinline))
static volatile std::size_t huge = SIZE_MAX / 4;
static int handled, replaced;
struct alignas(128) wide {
    char bytes[128];
};

#ifdef REPLACE
// The library's other forms must still come here.
void *operator new(std::size_t size)
{
    replaced++;
    char *memory = static_cast<char *>(std::malloc(size + 16));
    if (!memory)
        throw std::bad_alloc();
    return memory + 16;
}
void operator delete(void *block) noexcept { std::free(static_cast<char *>(block) - 16); }
#endif

SITE void forms()
{
    delete new int;
    delete[] new char[10];
    delete new (std::nothrow) long;
    wide *one = new wide, *two = new (std::nothrow) wide[2];
    assert(reinterpret_cast<std::uintptr_t>(one) % 128 == 0);
    delete one;
    delete[] two;
}

SITE int entry()
{
    forms();
    std::set_new_handler([] { handled++, std::set_new_handler(nullptr); });
    try {
        return !new char[huge];
    } catch (const std::bad_alloc &) {
    }
    assert(!new (std::nothrow) char[huge]);
    assert(replaced ? replaced == 5 : handled == 1);
    return 0;
}

int main() { return entry(); }
