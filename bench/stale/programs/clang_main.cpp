// A minimal "clang -cc1" for LLVM 14 to 16, which writes x86 objects.
#include "clang/CodeGen/CodeGenAction.h"
#include "clang/Frontend/CompilerInstance.h"
#include "llvm/Passes/PassPlugin.h"
#include "llvm/Support/TargetSelect.h"

// Debian's libraries refer to Polly, which the workload never enables.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "stub", [](llvm::PassBuilder &) {}};
}

int main(int argc, const char **argv) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();

  clang::CompilerInstance compiler;
  compiler.createDiagnostics();
  if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), {argv + 1, argv + argc},
                                                 compiler.getDiagnostics(), argv[0]))
    return 2;
  compiler.createDiagnostics();
  clang::EmitObjAction action;
  return compiler.ExecuteAction(action) ? 0 : 1;
}
