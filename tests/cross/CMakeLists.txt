# The tests that need no compiler, as one program for an emulator or a board.
find_path(KNAPPER_GOOGLETEST_SOURCES googletest/src/gtest-all.cc HINTS /usr/src/googletest REQUIRED
  NO_CMAKE_FIND_ROOT_PATH)
set(gtest ${KNAPPER_GOOGLETEST_SOURCES}/googletest)
set(gmock ${KNAPPER_GOOGLETEST_SOURCES}/googlemock)
add_library(knapper_googletest STATIC
  ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc ${gmock}/src/gmock-all.cc)
target_include_directories(knapper_googletest SYSTEM
  PUBLIC ${gtest}/include ${gmock}/include PRIVATE ${gtest} ${gmock})
target_compile_options(knapper_googletest PUBLIC -O0 PRIVATE -w)

add_executable(knapper-board-tests variants_test.cpp ../runtime/npu_drivers_test.cpp
  ../runtime/npu_setbacks_test.cpp ../runtime/frames_test.cpp
  ../support/allocations.cpp ../support/fake_kernel.cpp ../support/fake_rknpu.cpp
  ../support/fake_rocket.cpp ../support/npu_model.cpp)
target_link_libraries(knapper-board-tests PRIVATE
  knapper_googletest knapper_chips)
target_precompile_headers(knapper-board-tests PRIVATE ../support/precompiled.h)
target_link_options(knapper-board-tests PRIVATE -static LINKER:--wrap=calloc)

add_executable(knapper-frame-work EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/frame_work.cpp)
target_link_libraries(knapper-frame-work PRIVATE knapper_io)
target_link_options(knapper-frame-work PRIVATE -static)
