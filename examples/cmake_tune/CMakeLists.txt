# A project of its own: cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_HONE_IS && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(words C)
find_package(hone REQUIRED)

add_executable(words words.c)
hone_tune(words
  DEPENDS words.c
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND {} words.c CMakeLists.txt)
install(TARGETS words)
