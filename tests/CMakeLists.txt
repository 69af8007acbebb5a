find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(knapper-tests ${sources})
target_link_libraries(knapper-tests PRIVATE
  GTest::gmock GTest::gtest_main knapper_pipeline knapper_devices yolov5_core)
set_property(TARGET knapper-tests PROPERTY BUILD_RPATH $<TARGET_FILE_DIR:knapper-codecs>)
target_compile_definitions(knapper-tests PRIVATE KNAPPER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests take far longer to optimise than to run.
target_compile_options(knapper-tests PRIVATE -O0)
target_precompile_headers(knapper-tests PRIVATE support/precompiled.h)
# For support/allocations.cpp.
target_link_options(knapper-tests PRIVATE LINKER:--wrap=calloc)
gtest_discover_tests(knapper-tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
  PROPERTIES TIMEOUT 300)

# Other presets build these. Listing them here gives clang-tidy their flags.
file(GLOB sanitized_sources CONFIGURE_DEPENDS fuzz/*.cpp threads/*.cpp)
add_library(knapper_only_linted OBJECT EXCLUDE_FROM_ALL ${sanitized_sources})
target_link_libraries(knapper_only_linted PRIVATE knapper_pipeline knapper_devices ONNX::proto)
