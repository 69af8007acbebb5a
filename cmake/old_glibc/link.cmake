# Lets shared libraries load on glibc 2.27 with GCC 7's libstdc++, whatever the compiler's are.
include(CheckCSourceCompiles)
# From 2.38 on, the headers rename functions such as strtol.
check_c_source_compiles([[
  #include <features.h>
  #if defined(__UCLIBC__) || __GLIBC_MINOR__ < 34 || __GLIBC_MINOR__ > 37
  #error
  #endif
  int main(void) { return 0; }]] KNAPPER_GLIBC_2_34_TO_2_37)
if(NOT KNAPPER_GLIBC_2_34_TO_2_37)
  message(STATUS "libknapper.so will need a C library as new as the compiler's")
  return()
endif()

set(old_libraries ${PROJECT_BINARY_DIR}/old-glibc)
file(GLOB recipe ${CMAKE_CURRENT_LIST_DIR}/*)
add_custom_command(OUTPUT ${old_libraries}/libc.so
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/make-libraries ${CMAKE_CXX_COMPILER} ${old_libraries}
  DEPENDS ${recipe} VERBATIM)
add_custom_target(knapper_old_glibc DEPENDS ${old_libraries}/libc.so)

set(programs knapper_shared _native)
if(KNAPPER_WHEEL)
  list(APPEND programs knapper)
endif()
foreach(target ${programs})
  if(TARGET ${target})
    add_dependencies(${target} knapper_old_glibc)
    target_link_options(${target} PRIVATE -L${old_libraries})
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${old_libraries}/libc.so)
  endif()
endforeach()
# A function that is too new then fails here, and not on the board.
target_link_options(knapper_shared PRIVATE LINKER:--no-undefined)
