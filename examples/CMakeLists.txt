# Built with the tests, so that they stay right. Each file's head says how to build it alone.
add_executable(example-classify classify.c)
target_link_libraries(example-classify PRIVATE Knapper::runtime)

add_executable(example-three-frames three_frames.cpp)
target_link_libraries(example-three-frames PRIVATE Knapper::runtime Threads::Threads)
set_property(TARGET example-three-frames PROPERTY CXX_STANDARD 17)
