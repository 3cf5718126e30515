find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(bench_cpu EXCLUDE_FROM_ALL cpu.cpp)
target_compile_options(bench_cpu PRIVATE -O3 -march=native)
target_link_libraries(bench_cpu PRIVATE outspan outspan_base OpenMP::OpenMP_CXX)
