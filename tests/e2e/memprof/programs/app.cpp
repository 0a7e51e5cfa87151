// Inline chains, recursion, a template and a file-local function on the way to allocations.
// With an argument N it makes N times as many.
#include <stdlib.h>

#define CALLED __attribute__((noinline))
extern "C" __attribute__((weak)) char *in_library();
char *volatile last;

template <typename T> inline T *make(int count) { return new T[count]; }
inline char *bytes(int count) { return make<char>(count); }

namespace shapes {
CALLED char *small() { return bytes(24); }
CALLED char *large() { return bytes(4096); }
}

static CALLED void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    free(last = static_cast<char *>(malloc(100)));
}

int main(int argc, char **argv)
{
#pragma nounroll
    for (int left = argc > 1 ? atoi(argv[1]) : 1; left > 0; left--) {
        last = shapes::small();
        last[0] = 1;
        delete[] last;
        last = shapes::large();
        descend(2);
        if (in_library)
            last = in_library();
    }
}
