# Finds a C compiler for each architecture that the runtimes serve. Sets HONE_TARGETS to those
# that have one, and HONE_CC_<target> and HONE_TOOL_PREFIX_<target> (for ar and objcopy) for each.
set(HONE_TARGETS "")
foreach(target x86_64 aarch64)
  find_program(HONE_CC_${target} ${target}-linux-gnu-gcc)
  if(HONE_CC_${target})
    set(HONE_TOOL_PREFIX_${target} ${target}-linux-gnu-)
  elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL target)
    set(HONE_CC_${target} ${CMAKE_C_COMPILER})
    set(HONE_TOOL_PREFIX_${target} "")
  else()
    message(NOTICE "hone: no ${target}-linux-gnu-gcc, so the runtimes for ${target} are left out")
    continue()
  endif()
  list(APPEND HONE_TARGETS ${target})
endforeach()

# Compiles a runtime's sources for a target, which need not be the host, and sets `result` to the
# objects. They are position-independent, export nothing unless told to, and need no libgcc.
# HONE_RUNTIME_FLAGS, if set, adds flags.
function(hone_compile_runtime result target)
  set(flags_x86_64 -fcf-protection)
  set(flags_aarch64 -mbranch-protection=standard -mno-outline-atomics)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target})
  file(MAKE_DIRECTORY ${folder})
  set(objects "")
  foreach(source IN LISTS ARGN)
    get_filename_component(name ${source} NAME)
    set(object ${folder}/${name}.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM
      COMMAND ${HONE_CC_${target}} -std=gnu11 -O2 -fPIC -fvisibility=hidden -D_GNU_SOURCE
              ${flags_${target}} ${HONE_WARNINGS} ${HONE_RUNTIME_FLAGS}
              -I${PROJECT_SOURCE_DIR}/runtime
              -MD -MF ${object}.d -c ${source} -o ${object})
    list(APPEND objects ${object})
  endforeach()
  set(${result} ${objects} PARENT_SCOPE)
endfunction()
