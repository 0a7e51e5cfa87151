static volatile unsigned sink;

__attribute__((noipa)) unsigned work(unsigned n)
{
    for (unsigned i = 0; i < n; i++)
        sink += i % 3 ? i : 1;
    return sink;
}
