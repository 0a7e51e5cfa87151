# For each target: libhone-alloc.so.1, and in allocators/ a folder for each allocator that a tuned
# program can load. fallback.h says why the libraries there are named libanl.so.1.
set(mimalloc libmimalloc.so.2)
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
set(link_flags -shared -Wl,--version-script=${symbols},-z,defs,-z,now,-z,nodelete)
# Exceptions pass through operator new.
set(HONE_RUNTIME_FLAGS -fno-builtin -fno-plt -fexceptions -fasynchronous-unwind-tables
    -DMIMALLOC_LIBRARY="${mimalloc}")
file(GLOB common_sources CONFIGURE_DEPENDS *.c ../modules/*.c)

# link_library(FILE INPUT... [FLAGS FLAG...]), with FILE relative to the target's library folder.
macro(link_library file)
  cmake_parse_arguments(link "" "" FLAGS ${ARGN})
  get_filename_component(subfolder "./${file}" DIRECTORY)
  add_custom_command(OUTPUT ${folder}/${file} DEPENDS ${link_UNPARSED_ARGUMENTS} ${symbols} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}/${subfolder}
    COMMAND ${HONE_CC_${target}} ${link_flags} ${link_FLAGS} -o ${folder}/${file}
            ${link_UNPARSED_ARGUMENTS})
  install(FILES ${folder}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hone/${target}/${subfolder})
  list(APPEND libraries ${folder}/${file})
endmacro()

# The loader skips an auxiliary filter that is missing, so that is how mimalloc is named. It also
# puts it before the library that names it. An empty library does that, so that mimalloc's own malloc
# comes after hone's. Further arguments are objects.
macro(link_on_mimalloc prefix name variant)
  hone_compile_runtime(variant_object ${target} ${CMAKE_CURRENT_SOURCE_DIR}/variants/${variant}.c)
  link_library(${prefix}libhone-mimalloc.so.1 ${filter_object}
               FLAGS -Wl,-soname,libhone-mimalloc.so.1,--auxiliary,${mimalloc})
  link_library(${prefix}${name} ${common_objects} ${variant_object} ${ARGN}
               ${folder}/${prefix}libhone-mimalloc.so.1
               FLAGS -Wl,-soname,libhone-alloc.so.1,-z,initfirst,--no-as-needed,-rpath,$ORIGIN)
endmacro()

foreach(target IN LISTS HONE_TARGETS)
  set(folder ${PROJECT_BINARY_DIR}/lib/hone/${target})
  set(libraries "")
  hone_compile_runtime(common_objects ${target} ${common_sources})
  hone_compile_runtime(filter_object ${target} ${CMAKE_CURRENT_SOURCE_DIR}/variants/filter.c)
  hone_compile_runtime(pools_object ${target} ${CMAKE_CURRENT_SOURCE_DIR}/pools/mmap.c)
  link_on_mimalloc("" libhone-alloc.so.1 linked)
  link_on_mimalloc(allocators/mimalloc/ libanl.so.1 mimalloc)
  link_on_mimalloc(allocators/mimalloc-huge/ libanl.so.1 mimalloc-huge ${pools_object})

  hone_compile_runtime(glibc_object ${target} ${CMAKE_CURRENT_SOURCE_DIR}/glibc/padded_heap.c)
  list(FILTER common_objects INCLUDE REGEX huge_pages)
  link_library(allocators/glibc-huge/libanl.so.1 ${glibc_object} ${common_objects} ${pools_object}
               FLAGS -Wl,-z,initfirst)
  hone_compile_runtime(probe_object ${target} ${CMAKE_CURRENT_SOURCE_DIR}/probe/probe.c)
  link_library(allocators/probe/libanl.so.1 ${probe_object})
  add_custom_target(hone_alloc_${target} ALL DEPENDS ${libraries})
endforeach()

# Gives the linters a command line for each source.
file(GLOB_RECURSE own_sources CONFIGURE_DEPENDS *.c)
add_library(hone_alloc_sources OBJECT EXCLUDE_FROM_ALL ${own_sources})
target_include_directories(hone_alloc_sources PRIVATE ..)
target_compile_definitions(hone_alloc_sources PRIVATE MIMALLOC_LIBRARY="${mimalloc}")
