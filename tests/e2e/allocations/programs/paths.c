/* Wanders at random through a tree of calls, in as many threads as the second argument says. The
 * size of each allocation is a checksum of its innermost frames, as many as the first one says. */
#include <pthread.h>
#include <stdlib.h>

#define CALLED __attribute__((noipa))
enum { DEEPEST = 400 };
static int kept;
static __thread unsigned seed, steps, depth;
static __thread int climb;
static __thread char path[DEEPEST + 1];
void f1(void), f2(void), f3(void), f4(void);

CALLED size_t checksum(void)
{
    size_t sum = 0;
    for (int i = 0; i < kept && i < depth; i++)
        sum = (sum * 7 + path[depth - 1 - i]) % 1009;
    return sum;
}

CALLED void (*choose(void))(void)
{
    if (climb == 0)
        climb = (rand_r(&seed) % 2 ? 1 : -1) * (rand_r(&seed) % 50 ? 1 + rand_r(&seed) % 4 : 200);
    int down = climb > 0 && depth < DEEPEST;
    climb += climb > 0 ? -1 : 1;
    steps -= steps > 0;
    return steps && down ? (void (*[])(void)){f1, f2, f3, f4}[rand_r(&seed) % 4] : NULL;
}

#define BODY(number)                               \
    path[depth++] = number;                        \
    for (void (*next)(void); (next = choose());)   \
        next();                                    \
    if (abs(climb) < 5)                            \
        free(malloc(checksum()));                  \
    depth--;

/* The first two have frames that differ in nothing but their return addresses. */
CALLED void f1(void) { BODY(1) }
CALLED void f2(void) { BODY(2) }
CALLED void f3(void) { volatile char bytes[1 + steps % 3 * 16]; bytes[0] = 1; BODY(3) }
CALLED void f4(void) { _Alignas(64) volatile char fixed[64], bytes[kept]; fixed[0] = bytes[0] = 1; BODY(4) }

static void *wander(void *number)
{
    for (seed = (size_t)number, steps = number ? 30 : 4000; steps;)
        f1();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[200];
    int count = atoi(argv[2]);
    kept = atoi(argv[1]);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, wander, (void *)(i + 1));
    wander(NULL);
    while (count > 0)
        pthread_join(threads[--count], NULL);
}
