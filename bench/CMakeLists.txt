find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(bench_cpu EXCLUDE_FROM_ALL cpu.cpp)
target_compile_options(bench_cpu PRIVATE -O3 -march=native)
target_link_libraries(bench_cpu PRIVATE outspan outspan_base OpenMP::OpenMP_CXX)

add_executable(bench_gpu EXCLUDE_FROM_ALL gpu.cpp)
target_include_directories(bench_gpu SYSTEM PRIVATE "${NVRTC_INCLUDE}")
target_link_libraries(bench_gpu PRIVATE outspan outspan_cuda outspan_compile)
