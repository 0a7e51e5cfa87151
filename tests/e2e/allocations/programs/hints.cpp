// One allocation of each class. They stay live for longer than the test's limit on cold lifetimes.
#include <cstring>
#include <unistd.h>

static inline char *inlined() { return new char[4096]; }
__attribute__((noinline)) char *cold() { return new char[8192]; }
__attribute__((noinline)) char *cold_inlined() { return inlined(); }
__attribute__((noinline)) char *warm() { return new char[64]; }
__attribute__((noinline)) char *compared() { return new char[128]; }
__attribute__((noinline)) char *hot() { return new char[8]; }
int (*volatile compare)(const void *, const void *, size_t) = memcmp;

int main()
{
    char *blocks[] = {cold(), cold_inlined(), warm(), compared()};
    volatile char *brief = hot();
    for (int i = 0; i < 1000000; i++)
        brief[0] = 1;
    delete[] brief;
    for (int i = 0; i < 1000; i++) {
        static_cast<volatile char *>(blocks[2])[0] = 1;
        compare(blocks[3], blocks[3], 128);
    }
    usleep(1100000);
    for (char *block : blocks)
        delete[] block;
}
