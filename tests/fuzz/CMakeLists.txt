# Each NAME_fuzzer.cpp is a libFuzzer program. See docs/testing.md.
set(blob_fuzzer_libraries knapper_devices)
set(npy_fuzzer_libraries knapper_io)
set(simulator_fuzzer_libraries knapper_chips)

file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  if(NOT ${name}_libraries)
    set(${name}_libraries knapper_pipeline ONNX::proto)
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${${name}_libraries})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

target_sources(import_fuzzer PRIVATE onnx_mutator.cpp)
target_sources(blob_fuzzer PRIVATE blob_mutator.cpp)
# operator new, for the limit in blob_fuzzer.cpp.
target_link_options(blob_fuzzer PRIVATE LINKER:--wrap=_Znwm)
