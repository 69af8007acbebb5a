if(KNAPPER_WHEEL)
  add_library(knapper-codecs STATIC codecs/codecs.cpp)
else()
  add_library(knapper-codecs MODULE codecs/codecs.cpp)
endif()
target_link_libraries(knapper-codecs PRIVATE OpenCV::imgcodecs OpenCV::core)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/codecs/codecs.cpp)
add_library(knapper_quantize STATIC ${sources})
target_link_libraries(knapper_quantize PUBLIC knapper_compiler
  PRIVATE knapper_pictures OpenCV::imgproc OpenCV::core yaml-cpp ${CMAKE_DL_LIBS})
add_dependencies(knapper_quantize knapper-codecs)
if(KNAPPER_WHEEL)
  target_link_libraries(knapper_quantize PRIVATE knapper-codecs)
  target_compile_definitions(knapper_quantize PRIVATE KNAPPER_LINKED_CODECS)
endif()
set_property(SOURCE search/equalize.cpp search/rounding.cpp statistics/histogram.cpp
  PROPERTY COMPILE_OPTIONS -O3)
