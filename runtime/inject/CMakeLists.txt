# Builds the injected runtime for each architecture as a flat file, and embeds those in hone_core.
file(GLOB sources CONFIGURE_DEPENDS *.c ../store/*.c)
file(GLOB headers CONFIGURE_DEPENDS *.h ../store/*.h)
file(GLOB hooks CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} hooks_*.S)
list(TRANSFORM hooks REPLACE "hooks_(.*)\\.S" "\\1" OUTPUT_VARIABLE targets)

set(flags -O2 -ffreestanding -fPIE -fvisibility=hidden -mgeneral-regs-only -fno-stack-protector
    -fno-jump-tables -fno-tree-loop-distribute-patterns -ffunction-sections -U_FORTIFY_SOURCE
    -nostdlib -static -no-pie -Wl,--gc-sections,--build-id=none ${HONE_WARNINGS})
set(flags_aarch64 -mno-outline-atomics -mbranch-protection=bti)

add_library(hone_injected STATIC)
foreach(target IN LISTS targets)
  set(blob ${CMAKE_CURRENT_BINARY_DIR}/${target}.bin)
  set(incbin "")
  if(target IN_LIST HONE_TARGETS)
    set(incbin ".incbin \"${blob}\"")
    add_custom_command(OUTPUT ${blob}
      COMMAND ${HONE_CC_${target}} ${flags} ${flags_${target}} -I${PROJECT_SOURCE_DIR}/runtime
              -T ${CMAKE_CURRENT_SOURCE_DIR}/link.ld ${sources}
              ${CMAKE_CURRENT_SOURCE_DIR}/hooks_${target}.S -o ${target}.elf
      COMMAND ${HONE_TOOL_PREFIX_${target}}objcopy -O binary ${target}.elf ${blob}
      DEPENDS ${sources} ${headers} link.ld hooks_${target}.S VERBATIM)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${target}.S PROPERTIES OBJECT_DEPENDS ${blob})
  endif()
  configure_file(embed.S.in ${target}.S @ONLY)
  target_sources(hone_injected PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}.S)
endforeach()
target_link_libraries(hone_core PUBLIC hone_injected)

# Never built: it tells clang-tidy how these files are compiled.
file(GLOB own_sources CONFIGURE_DEPENDS *.c)
add_library(hone_injected_sources OBJECT EXCLUDE_FROM_ALL ${own_sources})
target_include_directories(hone_injected_sources PRIVATE ..)
