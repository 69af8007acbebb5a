# The presets `fuzz`, `sanitize` and `tsan`. Instrumented code is slow to compile, so no source gets
# more optimisation than the preset's.
function(knapper_compile_quickly target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    get_source_file_property(options ${source} DIRECTORY ${folder} COMPILE_OPTIONS)
    if(options)
      # -O3 marks the inner loops, where tracing every comparison would slow a fuzzer most.
      list(TRANSFORM options REPLACE "-O3" "-fno-sanitize-coverage=trace-cmp")
      set_source_files_properties(${source} DIRECTORY ${folder}
        PROPERTIES COMPILE_OPTIONS "${options}")
    endif()
  endforeach()
endfunction()

foreach(target knapper_objects knapper_cold_objects knapper_io knapper_ir knapper_chips knapper_compiler
    knapper_quantize knapper_targets)
  if(TARGET ${target})
    knapper_compile_quickly(${target})
  endif()
endforeach()

if(NOT KNAPPER_SANITIZED STREQUAL "commands")
  add_subdirectory(tests/${KNAPPER_SANITIZED})
endif()
