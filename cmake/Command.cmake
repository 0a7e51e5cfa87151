# The hone command, and hone_core: every layer of src/ below the command line.
find_package(Threads REQUIRED)

add_library(hone_options INTERFACE)
target_include_directories(hone_options INTERFACE src runtime include ${PROJECT_BINARY_DIR}/generated)
if(HONE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(HONE_SANITIZE_THREADS)
  set(sanitizers -fsanitize=thread)
endif()
if(sanitizers)
  target_compile_options(hone_options INTERFACE -O0 ${sanitizers})
  target_link_options(hone_options INTERFACE ${sanitizers})
endif()
if(HONE_FUZZ)
  target_compile_options(hone_options INTERFACE -O1 -fno-omit-frame-pointer -fsanitize=fuzzer-no-link)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(REMOVE_ITEM core_sources ${cli_sources})

add_library(hone_core STATIC ${core_sources})
target_compile_definitions(hone_core PUBLIC HONE_VERSION="${PROJECT_VERSION}")
target_link_libraries(hone_core PUBLIC hone_options Threads::Threads
                      Zydis dw elf deflate zstd md xxhash cjson yaml iberty m)

# The report's styles and scripts are embedded by the assembler.
file(GLOB page_files CONFIGURE_DEPENDS src/report/page/*)
set_source_files_properties(src/report/page.c PROPERTIES OBJECT_DEPENDS "${page_files}"
  COMPILE_DEFINITIONS HONE_PAGE_FOLDER="${PROJECT_SOURCE_DIR}/src/report/page")

# Lists each command_NAME.c as ENTRY(NAME) in commands.def, so that a new command takes only a file.
set(entries "")
foreach(file IN LISTS cli_sources)
  if(file MATCHES "/command_([a-z0-9_]+)\\.c$")
    string(APPEND entries "ENTRY(${CMAKE_MATCH_1})\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT generated/commands.def CONTENT "${entries}")

add_executable(hone ${cli_sources})
target_link_libraries(hone PRIVATE hone_core)
install(TARGETS hone)

# The command finds its libraries and headers from its own path: beside it in the build tree, and by
# these relative paths once it is installed.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
target_compile_definitions(hone PRIVATE HONE_TO_LIBRARIES="${to_libraries}"
                           HONE_TO_HEADERS="${to_headers}")
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
