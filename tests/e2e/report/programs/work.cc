#include <cstdlib>

void *volatile kept;

template <typename T> __attribute__((noinline)) void leak(int count)
{
    for (int i = 0; i < count; i++)
        kept = new T;
}

__attribute__((noinline)) void spin(long count)
{
    for (volatile long i = 0; i < count; i = i + 1) {
    }
}

__attribute__((noinline)) void descend(int depth, long count)
{
    if (depth > 0)
        descend(depth - 1, count);
    else
        spin(count);
    kept = nullptr;
}

int main(int, char **argv)
{
    leak<long>(atoi(argv[1]));
    leak<short>(7);
    descend(2, atol(argv[2]));
}
