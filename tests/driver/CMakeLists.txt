# The stand-in for the CUDA driver, in a folder of its own for LD_LIBRARY_PATH; and the same as an older driver.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(stand_in_objects OBJECT ${sources})
target_include_directories(stand_in_objects PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_include_directories(stand_in_objects SYSTEM PRIVATE "${NVRTC_INCLUDE}")
target_compile_options(stand_in_objects PRIVATE -O1)
target_link_libraries(stand_in_objects PUBLIC outspan_device)

foreach(name stand_in stand_in_old)
  add_library(${name} MODULE)
  target_link_libraries(${name} PRIVATE stand_in_objects)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${name}")
  add_dependencies(${name} outspan_cpu)
endforeach()
target_link_options(stand_in_old PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/before_12_4.map")
