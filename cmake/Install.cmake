# What is installed beside the command and the libraries, and the packages. Every path in these
# files is relative to the file itself, so an installed tree can be moved.
include(CMakePackageConfigHelpers)
set(made ${PROJECT_BINARY_DIR}/packaging)
set(data ${CMAKE_INSTALL_DATADIR})

install(DIRECTORY include/hone TYPE INCLUDE)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)
install(DIRECTORY examples/fleet DESTINATION ${data}/hone USE_SOURCE_PERMISSIONS)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES packaging/completion.bash DESTINATION ${data}/bash-completion/completions RENAME hone)
install(FILES packaging/completion.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _hone)
install(FILES packaging/completion.zsh DESTINATION ${data}/zsh/site-functions RENAME _hone)

# With this folder first in PATH, scripts that call LLVM's tools run hone.
set(links ${CMAKE_INSTALL_LIBEXECDIR}/hone)
file(RELATIVE_PATH to_command ${CMAKE_INSTALL_FULL_LIBEXECDIR}/hone ${CMAKE_INSTALL_FULL_BINDIR}/hone)
file(MAKE_DIRECTORY ${made})
foreach(tool llvm-bolt perf2bolt merge-fdata llvm-profdata)
  file(CREATE_LINK ${to_command} ${made}/${tool} SYMBOLIC)
  install(FILES ${made}/${tool} DESTINATION ${links})
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
  set(writer ${PROJECT_SOURCE_DIR}/packaging/man-page.sh)
  add_custom_command(OUTPUT ${made}/hone.1 DEPENDS hone ${writer} packaging/hone.1.in VERBATIM
                     COMMAND ${writer} $<TARGET_FILE:hone> ${made}/hone.1)
  add_custom_target(man_page ALL DEPENDS ${made}/hone.1)
  install(FILES ${made}/hone.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

file(RELATIVE_PATH libraries_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH libraries_to_command ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
foreach(library profile heap jit alloc)
  configure_file(packaging/hone-${library}.pc.in ${made}/hone-${library}.pc @ONLY)
  install(FILES ${made}/hone-${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
configure_file(packaging/hone-config.cmake.in ${made}/hone-config.cmake @ONLY)
write_basic_package_version_file(${made}/hone-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${made}/hone-config.cmake ${made}/hone-config-version.cmake packaging/hone-tune.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/hone)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME hone-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "makes Linux programs faster from what they really do")
set(CPACK_PACKAGE_DESCRIPTION "A post-link optimizer, profile runtimes for counters, allocations and
JIT code, and tools that merge, show and convert the profiles of LLVM and perf.")
set(CPACK_PACKAGE_CONTACT "The hone authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
# By hand, as dpkg-shlibdeps stops at the runtimes for other architectures. A test checks the list.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libc6 (>= 2.36), libcjson1, libdeflate0, libdw1, libelf1, libmd0, libxxhash0, libyaml-0-2, libzstd1, libzydis4.0")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libmimalloc2.0)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "linux-perf, parallel")
include(CPack)
