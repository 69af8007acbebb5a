find_package(benchmark REQUIRED)

add_executable(knapper-kernels-bench kernels_bench.cpp)
target_link_libraries(knapper-kernels-bench PRIVATE knapper_io benchmark::benchmark)

add_executable(knapper-frames-bench frames_bench.cpp)
target_link_libraries(knapper-frames-bench PRIVATE knapper_io OpenCV::imgproc OpenCV::core benchmark::benchmark)

add_executable(knapper-frame-work EXCLUDE_FROM_ALL frame_work.cpp)
target_link_libraries(knapper-frame-work PRIVATE knapper_io)
