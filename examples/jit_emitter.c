/* A JIT that emits its own x86-64 code, and announces it with libhone-jit.
 *
 *   jit_emitter PROGRAM [--move] [--fork] [--perf-map] [--no-unwind]
 *
 * A program works on one number. Its lines are "def NAME", "add N", "divide N" and "call NAME N",
 * which calls an earlier function N times. The last function is run; with --move and --fork it is
 * run at a new address and in a child. See sums.calc. */
#include <errno.h>
#include <hone/jit.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CODE_LIMIT = 16 << 20, FUNCTION_LIMIT = 100000, LINE_LIMIT = 256, NAME_LIMIT = 64 };

static struct function {
    char name[NAME_LIMIT];
    size_t start;
} functions[FUNCTION_LIMIT];
static size_t function_count;

static uint8_t *code;
static size_t code_size;

static hone_jit *jit;
static hone_jit_line lines[LINE_LIMIT]; /* of the function being compiled */
static size_t line_count;
static bool with_unwind;

static void check(int failure, const char *action)
{
    if (failure) {
        fprintf(stderr, "jit_emitter: cannot %s: %s\n", action, strerror(failure));
        exit(1);
    }
}

static uint8_t *map_code(void)
{
    void *memory = mmap(NULL, CODE_LIMIT, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(memory == MAP_FAILED ? errno : 0, "map memory");
    return memory;
}

static void emit_bytes(const void *bytes, size_t size)
{
    check(size > CODE_LIMIT - code_size ? ENOMEM : 0, "emit more code");
    memcpy(code + code_size, bytes, size);
    code_size += size;
}
#define EMIT(text) emit_bytes(text, sizeof text - 1)

static void emit_u32(uint64_t value)
{
    emit_bytes(&value, 4);
}

/* One CIE and one FDE, for the frame that begin_function sets up. */
struct __attribute__((packed)) eh_frame {
    uint32_t cie_length, cie_id;
    uint8_t cie[12];
    uint32_t fde_length, cie_distance;
    uint64_t start, size;
    uint8_t prologue[12];
    uint32_t body_size;
    uint8_t epilogue[8];
};

static struct eh_frame describe_frame(const uint8_t *start, size_t size)
{
    return (struct eh_frame){
        .cie_length = 16,
        .cie = {1, 0, 1, 0x78, 16, /* version, no augmentation, factors 1 and -8, rip's column */
                0x0c, 7, 8,        /* the frame is at rsp + 8 */
                0x90, 1},          /* rip is saved at -8 */
        .fde_length = 44,
        .cie_distance = 24,
        .start = (uintptr_t)start,
        .size = size,
        .prologue = {0x41, 0x0e, 16, 0x86, 2, /* after 1 byte: rsp + 16, rbp is saved at -16 */
                     0x43, 0x0d, 6,           /* after 3 more: rbp + 16 */
                     0x41, 0x83, 3,           /* after 1 more: rbx is saved at -24 */
                     0x04},                   /* after body_size more, at the ret: */
        .body_size = (uint32_t)size - 6,
        .epilogue = {0x0c, 7, 8, 0xc6, 0xc3}, /* rsp + 8, rbp and rbx are restored */
    };
}

static void end_function(void)
{
    if (function_count == 0)
        return;
    EMIT("\x48\x8b\x5d\xf8\xc9\xc3"); /* mov rbx, [rbp - 8]; leave; ret */
    const struct function *function = &functions[function_count - 1];
    size_t size = code_size - function->start;
    struct eh_frame frame = describe_frame(code + function->start, size);
    hone_jit_code announced = {
        .size = sizeof announced,
        .name = function->name,
        .address = code + function->start,
        .code_size = size,
        .lines = lines,
        .line_count = line_count,
        .eh_frame = &frame,
        .eh_frame_size = with_unwind ? sizeof frame : 0,
    };
    check(hone_jit_announce(jit, &announced), "announce a function");
    line_count = 0;
}

static void note_line(const char *file, uint32_t line)
{
    check(function_count == 0 || line_count == LINE_LIMIT ? EINVAL : 0, "compile the program");
    size_t offset = code_size - functions[function_count - 1].start;
    lines[line_count++] = (hone_jit_line){(uint32_t)offset, line, file};
}

static void begin_function(const char name[NAME_LIMIT], const char *file, uint32_t line)
{
    end_function();
    check(function_count == FUNCTION_LIMIT ? ENOMEM : 0, "add a function");
    memcpy(functions[function_count].name, name, NAME_LIMIT);
    functions[function_count++].start = code_size;
    note_line(file, line);
    EMIT("\x55\x48\x89\xe5\x53\x53"); /* push rbp; mov rbp, rsp; push rbx; push rbx */
    EMIT("\x48\x89\xf8");             /* mov rax, rdi */
}

static void compile_call(const char *name, uint64_t times)
{
    size_t callee = function_count - 1;
    do
        check(callee == 0 ? ENOENT : 0, "find a function");
    while (strcmp(functions[--callee].name, name) != 0);
    EMIT("\xbb"); /* mov ebx, TIMES */
    emit_u32(times);
    EMIT("\x48\x89\xc7\xe8"); /* again: mov rdi, rax; call CALLEE */
    emit_u32(functions[callee].start - (code_size + 4));
    EMIT("\xff\xcb\x75\xf4"); /* dec ebx; jnz again */
}

static void compile_line(const char *text, const char *file, uint32_t line)
{
    char word[NAME_LIMIT] = "#", first[NAME_LIMIT] = "", second[NAME_LIMIT] = "";
    if (sscanf(text, "%63s %63s %63s", word, first, second) < 1 || word[0] == '#')
        return;
    if (strcmp(word, "def") == 0) {
        begin_function(first, file, line);
        return;
    }
    note_line(file, line);
    uint64_t number = strtoull(second[0] ? second : first, NULL, 10);
    check(number == 0 || number > INT32_MAX ? ERANGE : 0, "compile a number");
    if (strcmp(word, "call") == 0) {
        compile_call(first, number);
    } else if (strcmp(word, "add") == 0) {
        EMIT("\x48\x05"); /* add rax, N */
        emit_u32(number);
    } else {
        check(strcmp(word, "divide") != 0 ? EINVAL : 0, "compile a line");
        EMIT("\xb9"); /* mov ecx, N */
        emit_u32(number);
        /* A sample lands just after a slow instruction, so the nop keeps it on this line. */
        EMIT("\x31\xd2\x48\xf7\xf1\x90"); /* xor edx, edx; div rcx; nop */
    }
}

static void compile(const char *path)
{
    char *file = realpath(path, NULL), text[256];
    FILE *source = file ? fopen(file, "r") : NULL;
    check(source ? 0 : errno, "open the program");
    for (uint32_t line = 1; fgets(text, sizeof text, source); line++)
        compile_line(text, file, line);
    check(function_count == 0 ? ENOENT : 0, "find a function");
    end_function();
    fclose(source);
    free(file);
}

/* Calls are relative, so the code can move as one piece. */
static void move_code(void)
{
    uint8_t *to = memcpy(map_code(), code, code_size);
    for (size_t i = 0; i < function_count; i++)
        check(hone_jit_move(jit, code + functions[i].start, to + functions[i].start),
              "announce a move");
    munmap(code, CODE_LIMIT);
    code = to;
}

static bool has_option(char **argv, const char *option)
{
    while (*++argv && strcmp(*argv, option) != 0) {
    }
    return *argv;
}

int main(int argc, char **argv)
{
    check(argc < 2 ? EINVAL : 0, "run without a program");
    hone_jit_options options = {.size = sizeof options};
    options.flags = has_option(argv, "--perf-map") ? HONE_JIT_PERF_MAP : 0;
    with_unwind = !has_option(argv, "--no-unwind");
    check(hone_jit_open(&options, &jit), "open the dump");

    code = map_code();
    compile(argv[1]);
    if (has_option(argv, "--move"))
        move_code();
    if (has_option(argv, "--fork") && fork() > 0) {
        int status = 1;
        wait(&status);
        return status != 0;
    }
    uint64_t (*run)(uint64_t) = (uint64_t(*)(uint64_t))(code + functions[function_count - 1].start);
    printf("%" PRIu64 "\n", run(0));
    hone_jit_close(jit);
    return 0;
}
