find_package(benchmark REQUIRED)

add_executable(knapper-kernels-bench kernels_bench.cpp)
target_link_libraries(knapper-kernels-bench PRIVATE knapper_io benchmark::benchmark)
