/* link_objects none|llvm|hone OBJECT...: has ORC link the objects, with nobody listening, with
 * LLVM's perf listener or with libhone-jit. The Nth defines fN. Prints the CPU seconds it took. */
#include <hone/jit.h>
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <llvm-c/Target.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static LLVMOrcObjectLayerRef create_linker(void *listener, LLVMOrcExecutionSessionRef session,
                                           const char *triple)
{
    (void)triple;
    LLVMOrcObjectLayerRef linker =
        LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    if (listener)
        LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(linker, listener);
    return linker;
}

static void check(int failed)
{
    if (failed)
        abort();
}

int main(int argc, char **argv)
{
    check(argc < 3);
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    hone_jit *jit = NULL;
    LLVMJITEventListenerRef listener = NULL;
    if (strcmp(argv[1], "llvm") == 0) {
        listener = LLVMCreatePerfJITEventListener();
        check(!listener);
    } else if (strcmp(argv[1], "hone") == 0) {
        listener = LLVMCreateGDBRegistrationListener();
        check(hone_jit_open(NULL, &jit));
    }

    LLVMOrcLLJITRef orc;
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_linker, listener);
    check(LLVMOrcCreateLLJIT(&orc, builder) != NULL);

    clock_t start = clock();
    for (char **path = argv + 2; *path; path++) {
        char *problem, name[32];
        LLVMMemoryBufferRef object;
        LLVMOrcExecutorAddress address;
        snprintf(name, sizeof name, "f%td", path - argv - 1);
        check(LLVMCreateMemoryBufferWithContentsOfFile(*path, &object, &problem) ||
              LLVMOrcLLJITAddObjectFile(orc, LLVMOrcLLJITGetMainJITDylib(orc), object) ||
              LLVMOrcLLJITLookup(orc, &address, name));
        check(jit && hone_jit_announce_gdb_objects(jit, NULL));
    }
    printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    return 0;
}
