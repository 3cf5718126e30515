find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_subdirectory(driver)

file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp support/*.cpp)
add_executable(outspan_tests ${sources} "${PROJECT_SOURCE_DIR}/bench/split/patterns.cpp")
target_include_directories(outspan_tests PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/bench")
target_compile_options(outspan_tests PRIVATE -O0)  # The tests' own code is slow to optimise, and quick to run.
target_link_libraries(outspan_tests PRIVATE outspan outspan_compat outspan_device outspan_launcher outspan_rewrite GTest::gmock GTest::gmock_main)
add_dependencies(outspan_tests outspan_cpu outspan_program)
gtest_discover_tests(outspan_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

# The examples are built here to be linted; the Python suite runs them.
foreach(file scale.c scale.cpp grout/increment.c)
  string(MAKE_C_IDENTIFIER "example_${file}" name)
  add_executable(${name} EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/examples/${file}")
  target_link_libraries(${name} PRIVATE outspan)
endforeach()
