#include <cstdio>
#include <cstdlib>

namespace shapes {
struct Box {
    int *cells;
    explicit Box(int n);
    int sum(int n) const
    {
        int total = 0;
        for (int i = 0; i < n; i++)
            total += cells[i] * i;
        return total;
    }
};
inline Box::Box(int n) : cells(new int[n]()) {}
} // namespace shapes

template <typename F> static int twice(F f) { return f(1) + f(rand()); }

int never_called(int n) { return shapes::Box(n).sum(n) + puts("dropped by the linker"); }

int main(int argc, char **)
{
    struct Local {
        __attribute__((noinline)) static int shout(int n) { return printf("%d\n", n) + 1; }
    };
    if (argc > 7)
        abort();
    return twice([&](int n) { return Local::shout(shapes::Box(n + argc).sum(n)); });
}
