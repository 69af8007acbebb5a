# The compiler's libraries as static ones. scripts/build-wheel-libraries has made OpenCV and libtiff.
set(built ${PROJECT_BINARY_DIR}/../libraries)
cmake_path(NORMAL_PATH built)

function(knapper_opencv_module module)
  add_library(OpenCV::${module} STATIC IMPORTED)
  set_target_properties(OpenCV::${module} PROPERTIES
    IMPORTED_LOCATION ${built}/lib/libopencv_${module}.a
    INTERFACE_INCLUDE_DIRECTORIES ${built}/include/opencv4
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

knapper_opencv_module(core -l:libz.a)
knapper_opencv_module(imgproc OpenCV::core)
knapper_opencv_module(imgcodecs ${built}/lib/libtiff.a -l:libjpeg.a -l:libpng.a -l:libwebp.a
  -l:libz.a OpenCV::imgproc)
knapper_opencv_module(videoio OpenCV::imgcodecs)

# Debian has ONNX's types only as a shared library.
find_program(KNAPPER_PROTOC protoc REQUIRED)
find_path(KNAPPER_ONNX_INCLUDE onnx/onnx.proto REQUIRED)
set(types ${PROJECT_BINARY_DIR}/onnx-types)
# The importer needs whole messages, with their unknown fields.
file(READ ${KNAPPER_ONNX_INCLUDE}/onnx/onnx.proto schema)
string(REPLACE "LITE_RUNTIME" "SPEED" schema "${schema}")
file(CONFIGURE OUTPUT ${types}/onnx/onnx.proto CONTENT "${schema}" @ONLY)
add_custom_command(OUTPUT ${types}/onnx/onnx.pb.cc ${types}/onnx/onnx.pb.h
  COMMAND ${KNAPPER_PROTOC} -I ${types} --cpp_out ${types} onnx/onnx.proto
  DEPENDS ${types}/onnx/onnx.proto)
add_library(knapper_onnx STATIC ${types}/onnx/onnx.pb.cc)
target_include_directories(knapper_onnx SYSTEM PUBLIC ${types})
target_compile_definitions(knapper_onnx PUBLIC ONNX_NAMESPACE=onnx)
target_compile_options(knapper_onnx PRIVATE -O1 -w)
target_link_libraries(knapper_onnx PUBLIC -l:libprotobuf.a)
add_library(ONNX::proto ALIAS knapper_onnx)

add_library(yaml-cpp INTERFACE IMPORTED)
target_link_libraries(yaml-cpp INTERFACE -l:libyaml-cpp.a)
