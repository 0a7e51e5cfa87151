/* Reads, by address, the tables that are otherwise only the loader's and the unwinder's. */
#define _GNU_SOURCE
#include "part.h"

#include <link.h>

extern const char __executable_start[], etext[];
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

/* The test links a first time to learn where each table lies, and then passes that in. */
static const struct {
    const char *name;
    unsigned long offset, size;
} volatile tables[] = {TABLES};

void exercise(bool is_test)
{
    HERE();
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        unsigned long sum = 0;
        for (size_t at = 0; at < tables[i].size; at++)
            sum = sum * 31 + ((const unsigned char *)&__ehdr_start)[tables[i].offset + at];
        printf("%s %lx\n", tables[i].name, sum);
    }
#ifdef __x86_64__ /* elsewhere the linker leaves unmapped pages between segments */
    /* Conservative collectors and huge-page helpers touch every page up to etext. */
    for (const volatile char *at = __executable_start; at < etext; at += 4096)
        (void)*at;
#endif
}
