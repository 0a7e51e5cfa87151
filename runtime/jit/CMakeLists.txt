# libhone-jit, shared and static. It needs libc alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hone_jit_objects OBJECT ${sources})
set_target_properties(hone_jit_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                      C_VISIBILITY_PRESET hidden)
target_include_directories(hone_jit_objects PRIVATE ../../include ../../src ..)

add_library(hone_jit SHARED $<TARGET_OBJECTS:hone_jit_objects>)
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
target_link_options(hone_jit PRIVATE LINKER:--version-script=${symbols} LINKER:-z,defs)
set_target_properties(hone_jit PROPERTIES SOVERSION 1 LINK_DEPENDS ${symbols})

# The archive has one object, whose internal names are local and cannot clash with a user's.
add_custom_command(OUTPUT hone-jit.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o hone-jit.o $<TARGET_OBJECTS:hone_jit_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden hone-jit.o
  DEPENDS hone_jit_objects $<TARGET_OBJECTS:hone_jit_objects>
  COMMAND_EXPAND_LISTS)
add_library(hone_jit_static STATIC hone-jit.o)
set_target_properties(hone_jit_static PROPERTIES LINKER_LANGUAGE C)

foreach(library hone_jit hone_jit_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME hone-jit
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PUBLIC pthread)
endforeach()
install(TARGETS hone_jit hone_jit_static)

# For unit tests and fuzzers: with the sanitizers, if they are on.
add_library(hone_jit_checked STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(hone_jit_checked PRIVATE hone_options)
