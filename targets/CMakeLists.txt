# The simulator and the encoder need no compiler, so that knapper-run has them on a board.
add_subdirectory(rk3588/simulator)

file(GLOB encoder_sources CONFIGURE_DEPENDS rk3588/encoder/*.cpp rk3588/selftest/*.cpp)
add_library(knapper_encoder STATIC ${encoder_sources})
target_link_libraries(knapper_encoder PUBLIC knapper_io PRIVATE fmt::fmt)
target_precompile_headers(knapper_encoder PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)

if(KNAPPER_COMPILER)
  file(GLOB sources CONFIGURE_DEPENDS cpu/*.cpp rk3588/*.cpp)
  add_library(knapper_targets STATIC ${sources})
  target_link_libraries(knapper_targets PUBLIC knapper_compiler knapper_encoder)
  target_precompile_headers(knapper_targets PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
endif()
