file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(knapper_quantize STATIC ${sources})
target_link_libraries(knapper_quantize PUBLIC knapper_compiler
  PRIVATE OpenCV::imgcodecs OpenCV::imgproc OpenCV::core yaml-cpp)
set_property(SOURCE search/equalize.cpp search/rounding.cpp statistics/histogram.cpp
  PROPERTY COMPILE_OPTIONS -O3)
target_precompile_headers(knapper_quantize PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
