/* load_object FILE.o: lays out an object as a JIT would, and announces it. Prints the dump's path. */
#include <assert.h>
#include <elf.h>
#include <hone/jit.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static char image[1 << 20] __attribute__((aligned(8)));

int main(int argc, char **argv)
{
    size_t size = fread(image, 1, sizeof image, fopen(argv[argc - 1], "r"));
    char *memory = mmap(NULL, sizeof image, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    Elf64_Shdr *sections = (Elf64_Shdr *)(image + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++)
        if (sections[i].sh_flags & SHF_ALLOC)
            sections[i].sh_addr = (uintptr_t)memcpy(memory + sections[i].sh_offset,
                                                    image + sections[i].sh_offset, sections[i].sh_size);
    hone_jit *jit;
    assert(hone_jit_open(NULL, &jit) == 0);
    assert(hone_jit_announce_object(jit, image, size) == 0);
    puts(hone_jit_path(jit));
    hone_jit_close(jit);
    return 0;
}
