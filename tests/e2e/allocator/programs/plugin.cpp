// Loaded by host.c, which has no C++ library of its own.
#include <cstdlib>
#include <cstring>
#include <new>

extern "C" int work()
{
    free(strdup("made by glibc's call of malloc"));
    try {
        operator delete(operator new(size_t(1) << 62));
    } catch (const std::bad_alloc &) {
        return operator new(size_t(1) << 62, std::nothrow) != nullptr;
    }
    return 1;
}
