# The graph needs no ONNX, so that the NPU's layer kinds, and with them the self-test, build for a board.
file(GLOB ir_sources CONFIGURE_DEPENDS ir/*.cpp partition/frame_costs.cpp)
add_library(knapper_ir STATIC ${ir_sources})
target_link_libraries(knapper_ir PUBLIC knapper_internal)

if(KNAPPER_COMPILER)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(REMOVE_ITEM sources ${ir_sources})
  add_library(knapper_compiler STATIC ${sources})
  target_link_libraries(knapper_compiler PUBLIC knapper_ir knapper_io PRIVATE ONNX::proto fmt::fmt)
endif()
