#include "llvm_profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_llvm_profile(LLVM_TEXT, data, size);
    return 0;
}
