// Calls a virtual function through a pointer to member, for which a sanitizer reads the words before
// the function's entry.
#include "part.h"

struct Counter {
    virtual long next(long n);
};
long Counter::next(long n)
{
    HERE();
    return n * 3 + n / 7;
}

static Counter *volatile object = new Counter;
static long (Counter::*volatile method)(long) = &Counter::next;

void exercise(bool is_test)
{
    long sum = 0;
    for (long i = 0; i < 3000; i++)
        sum += object->next(i);
    printf("%ld\n", is_test ? (object->*method)(sum) : sum);
}
