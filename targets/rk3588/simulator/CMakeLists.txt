file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(knapper_simulator STATIC ${sources})
target_link_libraries(knapper_simulator
  PUBLIC knapper_io
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# The loops over every value of a frame.
set_property(SOURCE mac.cpp dpu_integer.cpp dpu_float.cpp PROPERTY COMPILE_OPTIONS -O3)
