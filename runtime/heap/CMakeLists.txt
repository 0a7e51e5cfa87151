# libhone-heap.so and libhone-heap-libc.so, for each target.
file(GLOB sources CONFIGURE_DEPENDS *.c ../modules/*.c ../store/*.c)
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
set(link_flags -shared -Wl,--version-script=${symbols},-z,defs,-z,now,-z,nodelete)
# The compiler must not turn the body of calloc or strlen into a call of itself.
set(common_flags -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-strncmp
    -fno-builtin-mempcpy
    -fno-tree-loop-distribute-patterns -fno-strict-aliasing -fasynchronous-unwind-tables)
foreach(target IN LISTS HONE_TARGETS)
  if(target STREQUAL x86_64)
    set(HONE_RUNTIME_FLAGS ${common_flags} -mcx16) # a 16-byte compare-and-swap
  else()
    set(HONE_RUNTIME_FLAGS ${common_flags})
  endif()
  hone_compile_runtime(objects ${target} ${sources})
  hone_compile_runtime(libc_objects ${target} ${CMAKE_CURRENT_SOURCE_DIR}/libc/calls.c)
  set(folder ${PROJECT_BINARY_DIR}/lib/hone/${target})
  set(heap ${folder}/libhone-heap.so.1)
  set(libc ${folder}/libhone-heap-libc.so.1)
  add_custom_command(OUTPUT ${heap} ${libc} DEPENDS ${objects} ${libc_objects} ${symbols} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${HONE_CC_${target}} ${link_flags} -Wl,-soname,libhone-heap.so.1,-Bsymbolic-functions
            -o ${heap} ${objects}
    COMMAND ${HONE_CC_${target}} ${link_flags} -Wl,-soname,libhone-heap-libc.so.1,-rpath,$ORIGIN
            -o ${libc} ${libc_objects} ${heap})
  add_custom_target(hone_heap_${target} ALL DEPENDS ${heap} ${libc})
  install(FILES ${heap} ${libc} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hone/${target})
endforeach()

# Gives the linters a command line for each source.
file(GLOB own_sources CONFIGURE_DEPENDS *.c libc/*.c ../modules/*.c)
add_library(hone_heap_sources OBJECT EXCLUDE_FROM_ALL ${own_sources})
target_include_directories(hone_heap_sources PRIVATE ..)
