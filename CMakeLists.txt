cmake_minimum_required(VERSION 3.20)
project(hone VERSION 0.1.0 LANGUAGES C ASM)

option(HONE_TESTS "Build the tests" OFF)
option(HONE_SANITIZE "Build the command and the unit tests with ASan and UBSan" OFF)
option(HONE_SANITIZE_THREADS "Build the command with ThreadSanitizer" OFF)
option(HONE_FUZZ "Build the fuzzers (needs clang)" OFF)
option(HONE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions stay on: they stand between a bug of ours and a wrong binary.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(HONE_WARNINGS -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
    -Wformat=2 -Wundef -Wvla -Wwrite-strings)
if(HONE_WERROR)
  list(APPEND HONE_WARNINGS -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${HONE_WARNINGS}>")
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(_GNU_SOURCE)

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Command.cmake)

# Each runtime, and the examples, bring their own CMakeLists.txt.
file(GLOB parts CONFIGURE_DEPENDS runtime/*/CMakeLists.txt)
if(HONE_TESTS)
  enable_testing()
  file(GLOB test_parts CONFIGURE_DEPENDS examples/CMakeLists.txt)
endif()
foreach(part IN LISTS parts test_parts)
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
include(cmake/Install.cmake)
if(HONE_TESTS OR HONE_FUZZ)
  add_subdirectory(tests)
endif()
