/* A part is a program's or a library's work. Its test input reaches code that training does not.
 * Each HERE() tells, without asking hone, whether it runs in a copy; the totals go to standard
 * error at exit. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

#ifdef __cplusplus
extern "C"
#endif
void exercise(bool is_test);

static unsigned long places[2]; /* every linker puts this above the code, and hone the copies above it */

OPAQUE static unsigned long *place_counters(void)
{
    unsigned long *counters = places;
    __asm__ volatile("" : "+r"(counters));
    return counters;
}

OPAQUE __attribute__((used)) static void note_place(void)
{
    unsigned long *counters = place_counters();
    bool is_in_copy = (uintptr_t)__builtin_return_address(0) > (uintptr_t)counters;
    __atomic_fetch_add(&counters[is_in_copy], 1, __ATOMIC_RELAXED);
}

/* The statement after the call keeps it from being a tail call, or merged with another. */
#define HERE() ({ note_place(); __asm__ volatile("/* %0 */" : : "i"(__COUNTER__)); })

__attribute__((destructor)) static void print_places(void)
{
    fprintf(stderr, "places %lu %lu\n", places[1], places[0]);
}

static inline uint32_t next_random(uint32_t *state)
{
    return (*state = *state * 1664525u + 1013904223u) >> 12;
}
