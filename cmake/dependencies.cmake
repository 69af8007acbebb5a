include(${CMAKE_CURRENT_LIST_DIR}/versions.cmake)
find_package(Threads REQUIRED)

# FlatBuffers is used as headers and a generator, so the build host's copy serves any target.
find_program(KNAPPER_FLATC flatc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_path(KNAPPER_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h HINTS /usr/include REQUIRED
  NO_CMAKE_FIND_ROOT_PATH)
execute_process(COMMAND ${KNAPPER_FLATC} --version OUTPUT_VARIABLE flatc_version)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" flatc_version "${flatc_version}")
knapper_require(flatc "${flatc_version}" 1.12 "${use_newer}")
knapper_header_version(headers_version ${KNAPPER_FLATBUFFERS_INCLUDE}/flatbuffers/base.h
  FLATBUFFERS_VERSION_MAJOR FLATBUFFERS_VERSION_MINOR)
if(NOT flatc_version MATCHES "^${headers_version}\\.")
  message(FATAL_ERROR "${KNAPPER_FLATC} is version ${flatc_version}, but the FlatBuffers headers in "
    "${KNAPPER_FLATBUFFERS_INCLUDE} are ${headers_version}. Set KNAPPER_FLATC and "
    "KNAPPER_FLATBUFFERS_INCLUDE to a pair of one version.")
endif()

if(KNAPPER_WHEEL)
  include(${CMAKE_CURRENT_LIST_DIR}/host_headers.cmake)
  if(KNAPPER_COMPILER)
    include(${CMAKE_CURRENT_LIST_DIR}/wheel/libraries.cmake)
  endif()
  return()
endif()

if(CMAKE_CROSSCOMPILING AND (KNAPPER_TOOLS OR KNAPPER_EXAMPLES))
  include(${CMAKE_CURRENT_LIST_DIR}/host_headers.cmake)
elseif(KNAPPER_TOOLS OR KNAPPER_EXAMPLES OR KNAPPER_COMPILER)
  find_package(CLI11 REQUIRED)
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
  knapper_require(CLI11 "${CLI11_VERSION}" 2.1 "${use_newer}")
  knapper_require(fmt "${fmt_VERSION}" 8 "${use_newer}")
  knapper_require(nlohmann_json "${nlohmann_json_VERSION}" 3.10 "${use_newer}")
endif()

# Debian ships OpenCV's CMake files only with all of its modules, and we need four.
if(KNAPPER_EXAMPLES OR KNAPPER_COMPILER)
  set(video_module)
  if(KNAPPER_EXAMPLES)
    set(video_module videoio)
  endif()
  find_path(KNAPPER_OPENCV_INCLUDE opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
  knapper_header_version(opencv_version ${KNAPPER_OPENCV_INCLUDE}/opencv2/core/version.hpp
    CV_VERSION_MAJOR CV_VERSION_MINOR CV_VERSION_REVISION)
  knapper_require(OpenCV "${opencv_version}" 4.5 "${use_newer}")
  if(KNAPPER_EXAMPLES)
    knapper_require(OpenCV "${opencv_version}" 4.5.4
      "Only the demo app does, and -DKNAPPER_EXAMPLES=OFF leaves it out.")
  endif()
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
  set(or_runtime "${use_newer} -DKNAPPER_COMPILER=OFF builds the runtime without it.")
  knapper_require(protobuf "${Protobuf_VERSION}" 3.12 "${or_runtime}")
  # ONNX's headers have no version, so look for what 1.10 brought: IR version 8, with functions.
  find_path(KNAPPER_ONNX_INCLUDE onnx/onnx-ml.pb.h REQUIRED)
  file(STRINGS ${KNAPPER_ONNX_INCLUDE}/onnx/onnx-ml.pb.h optional_type
    REGEX "class TypeProto_Optional;")
  if(NOT optional_type)
    message(FATAL_ERROR "ONNX is too old: Knapper needs 1.10 or later. ${or_runtime}")
  endif()
  # Only the protobuf types: Knapper has its own checks and shape rules.
  find_library(KNAPPER_ONNX_PROTO onnx_proto REQUIRED)
  add_library(ONNX::proto UNKNOWN IMPORTED)
  set_target_properties(ONNX::proto PROPERTIES
    IMPORTED_LOCATION ${KNAPPER_ONNX_PROTO}
    INTERFACE_INCLUDE_DIRECTORIES ${KNAPPER_ONNX_INCLUDE}
    INTERFACE_COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx"
    INTERFACE_LINK_LIBRARIES protobuf::libprotobuf)
endif()
