# How a cross build differs: static commands, and less time spent on code that runs once.
set(light_optimisation $<$<CONFIG:Release>:-O1>)

# Not for sources at -O0, where GCC ignores the header, or at -O3, where GCC 12 can crash on it.
function(knapper_precompile target)
  target_precompile_headers(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    get_source_file_property(options ${source} DIRECTORY ${folder} COMPILE_OPTIONS)
    if(options MATCHES "-O[03]")
      set_property(SOURCE ${source} DIRECTORY ${folder} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

knapper_precompile(knapper_objects)

if(KNAPPER_TOOLS)
  foreach(target knapper_io knapper_ir knapper_chips knapper_console knapper_devices
      knapper-run)
    target_compile_options(${target} PRIVATE ${light_optimisation} -ffunction-sections)
    knapper_precompile(${target})
  endforeach()
  target_compile_options(knapper_support PRIVATE ${light_optimisation} -ffunction-sections)
  # It then runs whatever the board's C library is.
  target_link_options(knapper-run PRIVATE -static LINKER:--gc-sections)
endif()

if(KNAPPER_EXAMPLES)
  # What OpenCV itself needs is for the board to find, and need not be in the sysroot.
  target_link_options(knapper-yolov5 PRIVATE LINKER:--allow-shlib-undefined)
endif()
