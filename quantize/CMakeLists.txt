file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(knapper_quantize STATIC ${sources})
target_link_libraries(knapper_quantize PUBLIC knapper_compiler
  PRIVATE OpenCV::imgcodecs OpenCV::imgproc OpenCV::core)
set_property(SOURCE histogram.cpp PROPERTY COMPILE_OPTIONS -O3)
