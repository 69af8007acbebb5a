add_library(knapper-codecs MODULE codecs/codecs.cpp)
target_link_libraries(knapper-codecs PRIVATE OpenCV::imgcodecs OpenCV::core)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/codecs/codecs.cpp)
add_library(knapper_quantize STATIC ${sources})
target_link_libraries(knapper_quantize PUBLIC knapper_compiler
  PRIVATE knapper_pictures OpenCV::imgproc OpenCV::core yaml-cpp ${CMAKE_DL_LIBS})
add_dependencies(knapper_quantize knapper-codecs)
set_property(SOURCE search/equalize.cpp search/rounding.cpp statistics/histogram.cpp
  PROPERTY COMPILE_OPTIONS -O3)
