/* Runs main() of an LLVM module with MCJIT or ORC. One call of libhone-jit announces its code.
 *
 *   clang -O2 -g -emit-llvm -c primes.c
 *   jit_llvm primes.bc [--orc] [--fork]
 */
#include <hone/jit.h>
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <llvm-c/Target.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void check(const char *problem)
{
    if (problem) {
        fprintf(stderr, "jit_llvm: %s\n", problem);
        exit(1);
    }
}

static void check_orc(LLVMErrorRef error)
{
    check(error ? LLVMGetErrorMessage(error) : NULL);
}

static void check_hone(int failure)
{
    check(failure ? strerror(failure) : NULL);
}

static LLVMModuleRef read_module(LLVMContextRef context, const char *path)
{
    char *problem = NULL;
    LLVMMemoryBufferRef bytes;
    LLVMModuleRef module = NULL;
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &bytes, &problem) ||
        LLVMParseIRInContext(context, bytes, &module, &problem))
        check(problem);
    return module;
}

/* MCJIT always lists its objects for GDB. */
static uint64_t compile_with_mcjit(const char *path)
{
    char *problem = NULL;
    LLVMExecutionEngineRef engine;
    LLVMLinkInMCJIT();
    if (LLVMCreateJITCompilerForModule(&engine, read_module(LLVMContextCreate(), path), 2,
                                       &problem))
        check(problem);
    return LLVMGetFunctionAddress(engine, "main");
}

/* ORC does when it is asked to. */
static LLVMOrcObjectLayerRef create_linker(void *context, LLVMOrcExecutionSessionRef session,
                                           const char *triple)
{
    (void)context;
    (void)triple;
    LLVMOrcObjectLayerRef linker =
        LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(linker,
                                                            LLVMCreateGDBRegistrationListener());
    return linker;
}

static uint64_t compile_with_orc(const char *path)
{
    LLVMOrcLLJITRef orc;
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_linker, NULL);
    check_orc(LLVMOrcCreateLLJIT(&orc, builder));

    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(orc);
    LLVMOrcDefinitionGeneratorRef process;
    check_orc(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&process, 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(library, process);

    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    LLVMModuleRef module = read_module(LLVMOrcThreadSafeContextGetContext(context), path);
    check_orc(LLVMOrcLLJITAddLLVMIRModule(orc, library,
                                          LLVMOrcCreateNewThreadSafeModule(module, context)));
    LLVMOrcExecutorAddress address;
    check_orc(LLVMOrcLLJITLookup(orc, &address, "main"));
    return address;
}

int main(int argc, char **argv)
{
    bool with_orc = false, in_child = false;
    check(argc < 2 ? "usage: jit_llvm MODULE [--orc] [--fork]" : NULL);
    for (int i = 2; i < argc; i++) {
        with_orc |= strcmp(argv[i], "--orc") == 0;
        in_child |= strcmp(argv[i], "--fork") == 0;
    }
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();

    hone_jit *jit;
    check_hone(hone_jit_open(NULL, &jit));
    uint64_t address = with_orc ? compile_with_orc(argv[1]) : compile_with_mcjit(argv[1]);
    check(address ? NULL : "the module has no main");
    check_hone(hone_jit_announce_gdb_objects(jit, NULL));

    int status = 1;
    if (in_child && fork() > 0)
        wait(&status);
    else
        status = ((int (*)(void))address)();
    hone_jit_close(jit);
    return status != 0;
}
