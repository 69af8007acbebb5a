# The chips, their layers, simulators and self-tests. They need no ONNX, so knapper-run has them on a board.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS rockchip/*.cpp)
list(FILTER sources EXCLUDE REGEX "/rockchip_target\\.cpp$")
add_library(knapper_chips STATIC registry.cpp ${sources})
target_link_libraries(knapper_chips PUBLIC knapper_ir knapper_io
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# The simulators' loops over every value of a frame.
list(FILTER sources INCLUDE REGEX "/sim/(mac|dpu_integer|dpu_float|int8_units)\\.cpp$")
set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS -O3)

if(KNAPPER_COMPILER)
  file(GLOB sources CONFIGURE_DEPENDS cpu/*.cpp rockchip/rockchip_target.cpp)
  add_library(knapper_targets STATIC ${sources})
  target_link_libraries(knapper_targets PUBLIC knapper_compiler knapper_chips)
endif()
