// Replaces only the two basic operators. Every other form, hinted or not, must go through them.
#include "hinted.h"

static int live;

void *operator new(size_t size)
{
    char *block = size < 1000000 ? (char *)malloc(size + 16) : throw std::bad_alloc();
    live++;
    return block + 16;
}

void operator delete(void *block) noexcept
{
    live--;
    free((char *)block - 16);
}

int main()
{
    void *blocks[] = {operator new[](8), operator new(8, std::nothrow), operator new(8, COLD),
                      operator new[](8, std::nothrow, COLD),
                      __size_returning_new_hot_cold(8, HOT).block};
    CHECK(live == 5 && is_cold(blocks[2]) && is_cold(blocks[3]) && !is_cold(blocks[4]));
    CHECK(!operator new(2000000, std::nothrow, COLD));
    for (void *block : blocks)
        operator delete[](block, 8);
    CHECK(live == 0);
}
