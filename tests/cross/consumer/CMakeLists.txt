# A user's project, built against an unpacked archive.
cmake_minimum_required(VERSION 3.22)
project(Consumer LANGUAGES C CXX)
find_package(Knapper REQUIRED)
foreach(library runtime runtime_static)
  add_executable(${library} main.c)
  target_link_libraries(${library} PRIVATE Knapper::${library})
endforeach()
