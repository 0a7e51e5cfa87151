/* Turns the nops at a function's entry into a jump, as live patching does. */
#include "part.h"
#include <sys/mman.h>

__attribute__((patchable_function_entry(5))) OPAQUE static int before(int x) { return x + 1; }
OPAQUE static int after(int x) { return x * 2; }

void exercise(bool is_test)
{
    if (is_test) {
        uint8_t *code = (uint8_t *)before;
        int32_t distance = (uint8_t *)after - code - 5;
        mprotect((void *)((uintptr_t)code & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
        *code = 0xe9;
        memcpy(code + 1, &distance, 4);
    }
    int sum = 0;
    for (int i = 0; i < 1000; i++) {
        sum += before(i);
        HERE();
    }
    printf("%d\n", sum);
}
