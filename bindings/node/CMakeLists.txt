# The Node.js package, built into an installation of Outspan as lib/node_modules/outspan.
cmake_minimum_required(VERSION 3.25)
project(OutspanNode LANGUAGES CXX)

set(OUTSPAN_ROOT "" CACHE PATH "The folder that holds lib/liboutspan.so")
set(NODE_HEADERS "/usr/include/node" CACHE PATH "The headers of the Node.js in use")

include(../../cmake/Settings.cmake)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../..")
set(package "${OUTSPAN_ROOT}/lib/node_modules/outspan")

function(add_addon name file)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ../../include)
  target_include_directories(${name} SYSTEM PRIVATE "${NODE_HEADERS}")
  target_link_directories(${name} PRIVATE "${OUTSPAN_ROOT}/lib")
  target_link_libraries(${name} PRIVATE outspan)
  set_target_properties(${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${file} SUFFIX .node LIBRARY_OUTPUT_DIRECTORY "${package}")
endfunction()

add_addon(native addon
  addon/calls.cpp addon/contexts.cpp addon/handles.cpp addon/polyglot.cpp addon/sync.cpp addon/values.cpp)
target_compile_definitions(native PRIVATE NAPI_VERSION=8)

# The interceptor uses V8's own API, which changes, so it is built only up to the newest Node that it is known to
# work in. Its name holds Node's ABI, so that no other Node loads it.
set(abi_of_node_24 137)
file(STRINGS "${NODE_HEADERS}/node_version.h" abi REGEX "^#define NODE_MODULE_VERSION [0-9]+")
string(REGEX MATCH "[0-9]+" abi "${abi}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${NODE_HEADERS}/node_version.h")
if(abi LESS_EQUAL abi_of_node_24)
  add_addon(interceptor interceptor-${abi} addon/interceptor.cpp)
  target_compile_options(interceptor PRIVATE -fno-rtti)
else()
  message(WARNING "In this Node.js, a[i] goes through a Proxy and is several times slower. Use 18 to 24 for speed.")
endif()

# Copies, as Node would look for the addons beside the target of a link.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/outspan" outspan/*)
foreach(source IN LISTS sources)
  add_custom_command(OUTPUT "${package}/${source}" DEPENDS "outspan/${source}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${PROJECT_SOURCE_DIR}/outspan/${source}" "${package}/${source}")
  list(APPEND copies "${package}/${source}")
endforeach()
add_custom_target(scripts ALL DEPENDS ${copies})
