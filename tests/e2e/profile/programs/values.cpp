// Virtual calls, more targets at one site than a site keeps, targets in libc, and copies of all sizes.
#include <cstdlib>
#include <cstring>

struct shape {
    virtual int sides() const = 0;
};
template <int N> struct polygon : shape {
    int sides() const override { return N; }
};
template <int N> void fill(shape **shapes)
{
    shapes[N] = new polygon<N>;
    if constexpr (N > 0)
        fill<N - 1>(shapes);
}

int (*volatile parsers[])(const char *) = {atoi, [](const char *) { return 1; }};
char from[1000], to[1000];

int main()
{
    shape *shapes[40];
    fill<39>(shapes);
    unsigned random = 1, sum = 0;
    for (int i = 0; i < 20000; i++) {
        random = random * 1103515245 + 12345;
        sum += shapes[(random >> 8) % (1 + (random >> 20) % 40)]->sides();
        sum += parsers[i % 3 == 0]("5");
        memcpy(to, from, (random >> 16) % 700);
    }
    return sum == 0;
}
