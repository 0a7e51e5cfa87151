# The examples are built with the tests, which run them.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(jit_emitter jit_emitter.c)
  target_link_libraries(jit_emitter PRIVATE hone_jit_static)
endif()

find_path(LLVM_C_HEADERS llvm-c/LLJIT.h HINTS /usr/lib/llvm-14/include REQUIRED)
find_library(LLVM_LIBRARY LLVM HINTS /usr/lib/llvm-14/lib REQUIRED)
add_executable(jit_llvm jit_llvm.c)
target_include_directories(jit_llvm SYSTEM PRIVATE ${LLVM_C_HEADERS})
target_link_libraries(jit_llvm PRIVATE hone_jit ${LLVM_LIBRARY})
