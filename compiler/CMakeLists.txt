file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(knapper_compiler STATIC ${sources})
target_link_libraries(knapper_compiler PUBLIC knapper_internal knapper_io PRIVATE ONNX::proto fmt::fmt)
target_precompile_headers(knapper_compiler PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
