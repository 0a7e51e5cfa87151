// Allocates a busy and an idle block in turn, and prints where each kind lies. With -DWRAPPED both
// come from one call of new, which only link-time cloning can tell apart.
#include "hinted.h"

#include <unistd.h>

#ifdef WRAPPED
__attribute__((noinline)) char *wrapper() { return new char[4096]; }
#define NEW_BLOCK wrapper()
#else
#define NEW_BLOCK new char[4096]
#endif

__attribute__((noinline)) char *make_busy() { return NEW_BLOCK; }
__attribute__((noinline)) char *make_idle() { return NEW_BLOCK; }

char *volatile busy[100], *volatile idle[100];

int main(int argc, char **)
{
    int busy_cold = 0, idle_cold = 0;
    for (int i = 0; i < 100; i++) {
        busy_cold += is_cold(busy[i] = make_busy());
        idle_cold += is_cold(idle[i] = make_idle());
    }
    for (int i = 0; i < 1000000; i++)
        busy[i % 100][i % 4096] = i;
    if (argc > 1)
        usleep(1100000);
    for (int i = 0; i < 100; i++) {
        delete[] busy[i];
        delete[] idle[i];
    }
    printf("cold: %d busy, %d idle\n", busy_cold, idle_cold);
}
