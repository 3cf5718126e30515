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

add_executable(bench_mapped EXCLUDE_FROM_ALL disk/mapped_side.cpp)
target_compile_options(bench_mapped PRIVATE -O3 -march=native)
target_link_libraries(bench_mapped PRIVATE OpenMP::OpenMP_CXX)

add_executable(bench_chain EXCLUDE_FROM_ALL launches/outspan_chain.c)
target_link_libraries(bench_chain PRIVATE outspan)

add_executable(bench_planning EXCLUDE_FROM_ALL launches/planning.cpp "${PROJECT_SOURCE_DIR}/tests/support/launches.cpp")
target_include_directories(bench_planning PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(bench_planning PRIVATE outspan_controller outspan_device)

add_executable(bench_window EXCLUDE_FROM_ALL window/outspan_side.cpp)
target_link_libraries(bench_window PRIVATE outspan_window)
