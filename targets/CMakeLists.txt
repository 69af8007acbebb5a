file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(knapper_targets STATIC ${sources})
target_link_libraries(knapper_targets PUBLIC knapper_compiler)
