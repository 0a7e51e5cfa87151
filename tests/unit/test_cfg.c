/* Building control-flow graphs: the bytes of one function in, its blocks out. */
#include "unit.h"

#include "base/buffer.h"
#include "rewrite/cfg/cfgs.h"

#include <inttypes.h>

enum { CODE = 0x1000, DATA = 0x2000, FILE_SIZE = 0x3000 };

struct bytes {
    const char *data;
    size_t size;
};
#define BYTES(literal) ((struct bytes){(literal), sizeof(literal) - 1})

/* A library with one function at CODE, and read-only data at DATA. */
struct library {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[5];
    Elf64_Sym symbols[2];
    char names[24];
};

static uint8_t *make_library(uint16_t machine, struct bytes code, struct bytes data)
{
    const struct library library = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_DYN,
         machine,
         EV_CURRENT,
         .e_phoff = offsetof(struct library, segment),
         .e_shoff = offsetof(struct library, sections),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 1,
         .e_shentsize = sizeof(Elf64_Shdr),
         .e_shnum = 5,
         .e_shstrndx = 4},
        {PT_LOAD, PF_R | PF_X, .p_filesz = FILE_SIZE, .p_memsz = FILE_SIZE},
        {{0},
         {1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, CODE, CODE, .sh_size = code.size},
         {7, SHT_PROGBITS, SHF_ALLOC, DATA, DATA, .sh_size = data.size},
         {0, SHT_SYMTAB, .sh_offset = offsetof(struct library, symbols), sizeof library.symbols, 4,
          2, .sh_entsize = sizeof(Elf64_Sym)},
         {0, SHT_STRTAB, .sh_offset = offsetof(struct library, names), sizeof library.names}},
        {{0}, {15, ELF64_ST_INFO(STB_LOCAL, STT_FUNC), 0, 1, CODE, code.size}},
        "\0.text\0.rodata\0f",
    };
    uint8_t *file = ALLOCATE(uint8_t, FILE_SIZE);
    memcpy(file, &library, sizeof library);
    memcpy(file + CODE, code.data, code.size);
    memcpy(file + DATA, data.data, data.size);
    return file;
}

/* "OFFSET EXIT>SUCCESSORS" for each block, with a "!" if flags are live at its start. */
static void describe(const struct cfg *cfg, struct buffer *out)
{
    static const char *const EXITS[] = {"fall",    "jump", "branch", "call",  "icall",
                                        "syscall", "trap", "table",  "ijump", "ret"};
    for (const struct block *block = cfg->blocks; block < cfg->blocks + cfg->block_count; block++) {
        buffer_printf(out, "%s%s%" PRIu64 " %s", out->size ? "; " : "",
                      block->flags_live ? "!" : "", block->address - CODE, EXITS[block->exit]);
        uint32_t pair[2];
        const uint32_t *successors;
        for (uint32_t i = 0, count = block_successors(cfg, block, pair, &successors); i < count;
             i++)
            buffer_printf(out, "%s%" PRIu64, i ? "," : ">",
                          cfg->blocks[successors[i]].address - CODE);
    }
}

static void expect(uint16_t machine, struct bytes code, struct bytes data, const char *expected)
{
    uint8_t *file = make_library(machine, code, data);
    struct binary binary;
    struct error err;
    assert_true(binary_open(&binary, "library", file, FILE_SIZE, &err));
    assert_int_equal(binary.functions.count, 1);
    struct cfgs cfgs;
    build_cfgs(&cfgs, &binary, &(u32_vector){&(uint32_t){0}, 1, 1}, NULL);
    struct buffer actual = {0};
    if (cfgs.of_function[0])
        describe(cfgs.of_function[0], &actual);
    else
        buffer_printf(&actual, "%s", reason_text(cfgs.reasons[0]));
    assert_string_equal((const char *)actual.data, expected);
    buffer_free(&actual);
    cfgs_free(&cfgs);
    binary_close(&binary);
    free(file);
}

static void expect_x86(struct bytes code, const char *expected)
{
    expect(EM_X86_64, code, BYTES(""), expected);
}

static void branches_and_loops_split_blocks(void **state)
{
    (void)state;
    /* xor eax,eax; 2: inc eax; dec edi; jne 2; ret */
    expect_x86(BYTES("\x31\xc0\xff\xc0\xff\xcf\x75\xfa\xc3"), "0 fall>2; 2 branch>8,2; 8 ret");
    /* 0: subs w0,w0,1; b.ne 0; cbz w1,16; blr x1; 16: ret */
    expect(
        EM_AARCH64,
        BYTES("\x00\x04\x00\x71\xe1\xff\xff\x54\x41\x00\x00\x34\x20\x00\x3f\xd6\xc0\x03\x5f\xd6"),
        BYTES(""), "0 branch>8,0; 8 branch>12,16; 12 icall>16; 16 ret");
}

static void only_reachable_bytes_are_code(void **state)
{
    (void)state;
    /* jmp 5; three bytes of data; 5: ret */
    expect_x86(BYTES("\xeb\x03\xe8\x01\x02\xc3"), "0 jump>5; 5 ret");
    /* test esi,esi; je 5; lock 5: inc dword [rdi]; ret. The branch skips a prefix. */
    expect_x86(BYTES("\x85\xf6\x74\x01\xf0\xff\x07\xc3"),
               "0 branch>4,5; 4 fall>7; 5 fall>7; 7 ret");
}

static void flags_are_live_until_they_are_read(void **state)
{
    (void)state;
    /* cmp edi,esi; je 7; 4: setl al; 7: ret */
    expect_x86(BYTES("\x39\xf7\x74\x03\x0f\x9c\xc0\xc3"), "0 branch>4,7; !4 fall>7; 7 ret");
}

static void jump_tables_give_successors(void **state)
{
    (void)state;
    /* cmp edi,1; ja 27; 5: mov edi,edi; lea rdx,[DATA]; movslq rax,[rdx+rdi*4]; add rax,rdx; jmp
     * rax; 23: ret; 24: inc eax; ret; 27: ret. A third word follows the table, beyond the bound. */
    expect(EM_X86_64,
           BYTES("\x83\xff\x01\x77\x16\x89\xff\x48\x8d\x15\xf2\x0f\x00\x00\x48\x63\x04\xba\x48\x01"
                 "\xd0\xff\xe0\xc3\xff\xc0\xc3\xc3"),
           BYTES("\x18\xf0\xff\xff\x17\xf0\xff\xff\x1b\xf0\xff\xff"),
           "0 branch>5,27; 5 table>24,23; 23 ret; 24 ret; 27 ret");
}

static void some_instructions_stay_in_the_original(void **state)
{
    (void)state;
    /* xor eax,eax; an instruction of APX (add r16d,eax); ret */
    expect_x86(BYTES("\x31\xc0\xd5\x10\x01\xc0\xc3"), "0 fall");
    /* xor eax,eax; call r11; ret; nop. This is how __morestack is called. */
    expect_x86(BYTES("\x31\xc0\x41\xff\xd3\xc3\x90"), "0 fall");
    expect_x86(BYTES("\xd5\x10\x01\xc0\xc3"), reason_text(REASON_UNMOVABLE_ENTRY));
}

static void an_inner_address_pins_the_function(void **state)
{
    (void)state;
    /* lea rax,[7]; 7: mov eax,[rdi]; ret */
    expect_x86(BYTES("\x48\x8d\x05\x00\x00\x00\x00\x8b\x07\xc3"),
               reason_text(REASON_LOOKS_AT_ADDRESSES));
    /* The same address, of data that control never reaches. */
    expect_x86(BYTES("\x48\x8d\x05\x01\x00\x00\x00\xc3\x8b\x07"), "0 ret");
    /* adr x0,4; 4: ret */
    expect(EM_AARCH64, BYTES("\x20\x00\x00\x10\xc0\x03\x5f\xd6"), BYTES(""),
           reason_text(REASON_LOOKS_AT_ADDRESSES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(branches_and_loops_split_blocks),
        cmocka_unit_test(only_reachable_bytes_are_code),
        cmocka_unit_test(flags_are_live_until_they_are_read),
        cmocka_unit_test(jump_tables_give_successors),
        cmocka_unit_test(some_instructions_stay_in_the_original),
        cmocka_unit_test(an_inner_address_pins_the_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
