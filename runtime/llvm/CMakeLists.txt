# libhone-profile.a, for each target. It has one member, in which only LLVM's names are global: a
# linker that takes any of it takes all, wherever it stands on the command line.
file(GLOB sources CONFIGURE_DEPENDS *.c *.S ../store/*.c)
foreach(target IN LISTS HONE_TARGETS)
  hone_compile_runtime(objects ${target} ${sources})
  set(folder ${PROJECT_BINARY_DIR}/lib/hone/${target})
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}/hone_profile.o)
  set(tools ${HONE_TOOL_PREFIX_${target}})
  add_custom_command(OUTPUT ${folder}/libhone-profile.a DEPENDS ${objects} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${tools}ld -r -o ${object} ${objects}
    COMMAND ${tools}objcopy --wildcard --keep-global-symbol=__llvm_profile_* ${object}
    COMMAND ${CMAKE_COMMAND} -E rm -f ${folder}/libhone-profile.a
    COMMAND ${tools}ar rcsD ${folder}/libhone-profile.a ${object})
  add_custom_target(hone_profile_${target} ALL DEPENDS ${folder}/libhone-profile.a)
  install(FILES ${folder}/libhone-profile.a DESTINATION ${CMAKE_INSTALL_LIBDIR}/hone/${target})
endforeach()

# Gives the linters a command line for each source.
file(GLOB own_sources CONFIGURE_DEPENDS *.c)
add_library(hone_profile_sources OBJECT EXCLUDE_FROM_ALL ${own_sources})
target_include_directories(hone_profile_sources PRIVATE ..)
