# A folder's sources are compiled as one unit, which halves a cold build and clang-tidy's time. So
# names in unnamed namespaces must differ within a folder. A source with its own options stays apart.
function(knapper_unite_folders target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE)
    get_filename_component(parent ${source} DIRECTORY)
    file(RELATIVE_PATH group ${PROJECT_SOURCE_DIR} ${parent})
    # These folders' own are too small to be worth a unit each.
    string(REGEX REPLACE "^(quantize|tools|runtime/npu)/.*" "\\1" group ${group})
    string(REGEX REPLACE "^targets(/cpu|/rockchip(/(arithmetic|layers|schedule|selftest))?)?$" "targets"
      group ${group})
    string(MAKE_C_IDENTIFIER "${group}" group)
    set_property(SOURCE ${source} DIRECTORY ${folder} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

foreach(target knapper_objects knapper_cold_objects knapper_io knapper_ir knapper_chips knapper_compiler
    knapper_quantize knapper_targets knapper_console knapper_devices knapper knapper-run
    knapper_support yolov5_core knapper-yolov5 knapper-tests)
  if(TARGET ${target})
    knapper_unite_folders(${target})
  endif()
endforeach()
