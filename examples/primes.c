/* A program for jit_llvm. Most of its time goes to the division. */
#include <stdio.h>

__attribute__((noinline)) static int is_prime(unsigned long n)
{
    for (unsigned long factor = 2; factor * factor <= n; factor++)
        if (n % factor == 0)
            return 0;
    return 1;
}

__attribute__((noinline)) static int count_primes(unsigned long limit)
{
    int count = 0;
    for (unsigned long n = 2; n < limit; n++)
        count += is_prime(n);
    return count;
}

int main(void)
{
    printf("%d\n", count_primes(1000000));
    return 0;
}
