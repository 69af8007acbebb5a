# Built with the tests, so that they stay right. Each file's head says how to build it alone.
add_executable(example-classify classify.c)
target_link_libraries(example-classify PRIVATE Knapper::runtime)

add_executable(example-detect detect.c)
target_link_libraries(example-detect PRIVATE Knapper::runtime)

add_executable(example-three-frames three_frames.cpp)
target_link_libraries(example-three-frames PRIVATE Knapper::runtime)
set_property(TARGET example-three-frames PROPERTY CXX_STANDARD 17)
