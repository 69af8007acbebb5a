find_package(Threads REQUIRED)

# FlatBuffers is used as headers and a generator, so the build host's copy serves any target.
find_program(KNAPPER_FLATC flatc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_path(KNAPPER_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h HINTS /usr/include REQUIRED
  NO_CMAKE_FIND_ROOT_PATH)

if(CMAKE_CROSSCOMPILING AND (KNAPPER_TOOLS OR KNAPPER_EXAMPLES))
  include(${CMAKE_CURRENT_LIST_DIR}/host_headers.cmake)
elseif(KNAPPER_TOOLS OR KNAPPER_EXAMPLES OR KNAPPER_COMPILER)
  find_package(CLI11 REQUIRED)
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
endif()

# Debian ships OpenCV's CMake files only with all of its modules, and we need four.
if(KNAPPER_EXAMPLES OR KNAPPER_COMPILER)
  set(video_module)
  if(KNAPPER_EXAMPLES)
    set(video_module videoio)
  endif()
  find_path(KNAPPER_OPENCV_INCLUDE opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
  foreach(module core imgproc imgcodecs ${video_module})
    find_library(KNAPPER_OPENCV_${module} opencv_${module} REQUIRED)
    add_library(OpenCV::${module} UNKNOWN IMPORTED)
    set_target_properties(OpenCV::${module} PROPERTIES
      IMPORTED_LOCATION ${KNAPPER_OPENCV_${module}}
      INTERFACE_INCLUDE_DIRECTORIES ${KNAPPER_OPENCV_INCLUDE})
  endforeach()
endif()

if(KNAPPER_COMPILER)
  find_package(Protobuf REQUIRED)
  find_package(yaml-cpp REQUIRED)
  # Only the protobuf types: Knapper has its own checks and shape rules.
  find_library(KNAPPER_ONNX_PROTO onnx_proto REQUIRED)
  add_library(ONNX::proto UNKNOWN IMPORTED)
  set_target_properties(ONNX::proto PROPERTIES
    IMPORTED_LOCATION ${KNAPPER_ONNX_PROTO}
    INTERFACE_COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx"
    INTERFACE_LINK_LIBRARIES protobuf::libprotobuf)
endif()
