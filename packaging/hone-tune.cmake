# hone_tune(<target> [OUTPUT <file> [ALL]] [RUNS <n>] [REPORT <page>] [OPTIONS <flag>...]
#           [DEPENDS <file or target>...] [WORKING_DIRECTORY <folder>] COMMAND <argument>...)
#
# Runs `hone tune` on an executable or a shared library. {} in COMMAND stands for the binary.
#
# Without OUTPUT, the binary is tuned in place each time it is linked, so install(TARGETS) and the
# project's tests get the tuned one. With OUTPUT it stays as it is, and the target <target>-tuned
# writes that file; this is the form for a library that is trained by a program that links it.
# RUNS is 0 unless it is given: a build is a poor time to measure.
function(hone_tune target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ALL" "OUTPUT;RUNS;REPORT;WORKING_DIRECTORY"
                        "OPTIONS;DEPENDS;COMMAND")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT DEFINED arg_COMMAND)
    message(FATAL_ERROR "hone_tune(${target}): put the training command after COMMAND")
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
    message(FATAL_ERROR "hone_tune(${target}): name an executable or a shared library")
  endif()

  if(NOT DEFINED arg_RUNS)
    set(arg_RUNS 0)
  endif()
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  if(DEFINED arg_REPORT)
    get_filename_component(page "${arg_REPORT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
    list(APPEND arg_OPTIONS --report "${page}")
  endif()
  # Tuning straight over the target would keep a NAME.orig for every link.
  set(output "$<TARGET_FILE:${target}>.tuned")
  if(DEFINED arg_OUTPUT)
    get_filename_component(output "${arg_OUTPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  set(step WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}" COMMENT "Tuning ${target}" VERBATIM
      COMMAND hone::hone tune "$<TARGET_FILE:${target}>" -o "${output}" --runs ${arg_RUNS}
              ${arg_OPTIONS} -- ${arg_COMMAND})

  set(inputs "")
  foreach(input IN LISTS arg_DEPENDS)
    if(NOT TARGET "${input}")
      get_filename_component(input "${input}" ABSOLUTE)
    endif()
    list(APPEND inputs "${input}")
  endforeach()

  if(DEFINED arg_OUTPUT)
    add_custom_command(OUTPUT "${output}" DEPENDS ${target} ${inputs} ${step})
    add_custom_target(${target}-tuned DEPENDS "${output}")
    if(arg_ALL)
      set_target_properties(${target}-tuned PROPERTIES EXCLUDE_FROM_ALL OFF)
    endif()
    return()
  endif()
  add_custom_command(TARGET ${target} POST_BUILD ${step}
                     COMMAND ${CMAKE_COMMAND} -E rename "${output}" "$<TARGET_FILE:${target}>")
  foreach(input IN LISTS inputs)
    if(TARGET "${input}")
      add_dependencies(${target} ${input})
    else()
      set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${input}")
    endif()
  endforeach()
endfunction()
