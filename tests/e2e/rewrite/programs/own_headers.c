/* Reads its own ELF header, program headers and notes, in each way that programs do. PADDING moves
 * the ends of the segments, and ZEROS sizes .bss. */
#define _GNU_SOURCE
#include "part.h"

#include <link.h>
#include <sys/auxv.h>

#ifndef PADDING
#define PADDING 1
#endif
#ifndef ZEROS
#define ZEROS 1
#endif

extern const Elf64_Ehdr __ehdr_start __attribute__((weak, visibility("hidden")));

__attribute__((used)) static const char padding[PADDING] = {1};
static volatile char zeros[ZEROS];
static __thread volatile int thread_data = 5, thread_zero;

__attribute__((section(".note.release"), aligned(4), used)) static const struct {
    Elf64_Nhdr head;
    char owner[4], text[8];
} release = {{4, 8, 1}, "app", "1.2.3"};

static void print_notes(const char *how, uintptr_t bias, const Elf64_Phdr *table, size_t count)
{
    bool holds_table = false;
    for (const Elf64_Phdr *h = table; h < table + count; h++) {
        const char *at = (const char *)(bias + h->p_vaddr), *end = at + h->p_memsz;
        holds_table |= h->p_type == PT_LOAD && (const char *)table >= at && (const char *)table < end;
        while (h->p_type == PT_NOTE && at < end) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
            if (strcmp((const char *)(note + 1), "app") == 0)
                printf("%s: the note is %td bytes from its variable\n", how, at - (const char *)&release);
            at += sizeof *note + (note->n_namesz + 3 & ~3) + (note->n_descsz + 3 & ~3);
        }
    }
    printf("%s: the table is %sloaded\n", how, holds_table ? "" : "not ");
}

static int visit(struct dl_phdr_info *module, size_t size, void *bias)
{
    *(uintptr_t *)bias = module->dlpi_addr;
    print_notes("dl_iterate_phdr", module->dlpi_addr, module->dlpi_phdr, module->dlpi_phnum);
    return 1;
}

void exercise(bool is_test)
{
    HERE();
#ifdef PATCHELF /* which moves notes */
    const char *text = "unknown";
#else
    const char *volatile text = release.text;
#endif
    printf("the note is of release %.8s\n%d %d %d %d\n", text, zeros[0], zeros[ZEROS - 1], thread_data, thread_zero);
    uintptr_t bias;
    dl_iterate_phdr(visit, &bias);
    print_notes("AT_PHDR", bias, (const Elf64_Phdr *)getauxval(AT_PHDR), getauxval(AT_PHNUM));
#ifndef PATCHELF
    if (&__ehdr_start)
        print_notes("e_phoff", bias, (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff),
                    __ehdr_start.e_phnum);
#endif
    HERE();
}
