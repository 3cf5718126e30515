find_package(OpenMP REQUIRED COMPONENTS CXX)

set(baselines cpu/arithmetic.cpp cpu/matrices.cpp cpu/reductions.cpp cpu/streaming.cpp)
add_executable(bench_cpu EXCLUDE_FROM_ALL
  ${baselines} cpu/fast_math.cpp cpu/main.cpp cpu/outspan_side.cpp cpu/pocl_side.cpp cpu/race.cpp)
set_source_files_properties(${baselines} PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
set_source_files_properties(cpu/fast_math.cpp PROPERTIES COMPILE_OPTIONS "-Ofast;-march=native")
set_source_files_properties(cpu/main.cpp cpu/pocl_side.cpp PROPERTIES COMPILE_OPTIONS -O0) # Quicker to build.
target_include_directories(bench_cpu SYSTEM PRIVATE "${CLI11_INCLUDE}")
target_link_libraries(bench_cpu PRIVATE outspan outspan_base OpenMP::OpenMP_CXX)

add_executable(bench_gpu EXCLUDE_FROM_ALL gpu.cpp)
target_include_directories(bench_gpu SYSTEM PRIVATE "${NVRTC_INCLUDE}")
target_link_libraries(bench_gpu PRIVATE outspan outspan_cuda outspan_compile)

add_executable(bench_split EXCLUDE_FROM_ALL split/main.cpp split/patterns.cpp)
target_link_libraries(bench_split PRIVATE outspan_controller)
