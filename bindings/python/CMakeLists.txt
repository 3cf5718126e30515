find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package "${PROJECT_BINARY_DIR}/python/outspan")
nanobind_add_module(_native NB_SUPPRESS_WARNINGS native.cpp polyglot.cpp)
target_link_libraries(_native PRIVATE outspan)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
add_dependencies(product _native)

file(MAKE_DIRECTORY "${package}")
file(GLOB sources CONFIGURE_DEPENDS outspan/*.py outspan/*.pyi outspan/py.typed outspan/_graal)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
endforeach()
