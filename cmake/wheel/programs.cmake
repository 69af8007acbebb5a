# What a wheel holds. The runners are static. The extension and the compiler use the system's C
# library: the compiler loads users' kernels, and a second C library beside its own would crash.
add_custom_target(knapper_wheel_programs)
foreach(target _native knapper knapper-run knapper-yolov5)
  if(NOT TARGET ${target})
    continue()
  endif()
  add_dependencies(knapper_wheel_programs ${target})
  target_link_options(${target} PRIVATE -s LINKER:--gc-sections)
  if(target STREQUAL "knapper")
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--wrap=__libc_start_main
      LINKER:--allow-shlib-undefined)
  elseif(NOT target STREQUAL "_native")
    target_link_options(${target} PRIVATE -static)
  endif()
endforeach()
