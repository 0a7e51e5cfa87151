// Indirect and virtual calls, copies of several sizes, conditions for MC/DC, code that never runs,
// and functions large enough for the front end to hash them with MD5.
extern "C" void *memcpy(void *, const void *, unsigned long);
extern "C" int abs(int);
extern "C" int toupper(int);

struct Shape {
    virtual int area(int) = 0;
};
struct Square : Shape {
    int area(int side) override { return side * side; }
};
namespace {
struct Line : Shape {
    int area(int) override { return 0; }
};
}

static int odd(int x) { return (x && x % 3) || x > 7; }
int never_called(int x) { return x ? 1 : 2; }
__attribute__((noinline)) int measure(Shape *shape, int size) { return shape->area(size); }

template <int N> int branchy(int x)
{
    if (x % 2 == 0) x += N;
    if (x % 3 == 0) x += 5; else x--;
    for (int i = 0; i < x % 4; i++)
        if (i == 2 && x > 20) return i;
    return x > 50 ? 1 : x;
}
template <int N> int chain(int x) { return branchy<N>(x) + chain<N - 1>(x); }
template <> int chain<0>(int) { return 0; }

char from[999], to[999];
int (*volatile callee)(int);

int main(int argc, char **)
{
    Square square;
    Line line;
    Shape *shapes[] = {&square, &line};
    int total = 0;
    for (int i = 0; i < 1000 * argc; i++) {
        total += measure(shapes[i % 7 == 0], i % 9);
        callee = i % 5 ? odd : i % 3 ? abs : toupper;
        total += callee(i % 100) + chain<2>(i);
        memcpy(to, from, i % 4 * argc * 7);
    }
    return total == 1;
}
