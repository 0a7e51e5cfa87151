// Demangles each line with LLVM's library, which clang compiled.
#include <iostream>
#include <llvm/Demangle/Demangle.h>

int main()
{
    for (std::string line; std::getline(std::cin, line);)
        std::cout << llvm::demangle(line) << '\n';
}
