# Builds the extension for one Ruby, and puts the library into lib/ruby of a built or installed Outspan:
#   cmake -S bindings/ruby -B FOLDER -DOUTSPAN_ROOT=... [-DRUBY=...]
cmake_minimum_required(VERSION 3.25)
project(OutspanRuby LANGUAGES C)

find_program(RUBY ruby REQUIRED)
find_library(OUTSPAN_LIBRARY outspan PATHS "${OUTSPAN_ROOT}/lib" NO_DEFAULT_PATH REQUIRED)
find_package(Threads REQUIRED)
execute_process(COMMAND "${RUBY}" -e "print RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir').join(59.chr)"
  OUTPUT_VARIABLE ruby_headers COMMAND_ERROR_IS_FATAL ANY)

set(library "${OUTSPAN_ROOT}/lib/ruby")
add_library(native MODULE ext/errand.c ext/native.c ext/values.c)
target_compile_definitions(native PRIVATE _GNU_SOURCE)
target_compile_options(native PRIVATE -Wall -Wextra)
target_include_directories(native PRIVATE ../../include)
target_include_directories(native SYSTEM PRIVATE ${ruby_headers})
target_link_libraries(native PRIVATE "${OUTSPAN_LIBRARY}" Threads::Threads)
set_target_properties(native PROPERTIES
  PREFIX "" C_STANDARD 11 C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${library}/outspan")

file(MAKE_DIRECTORY "${library}/outspan")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/lib" lib/*.rb)
foreach(source IN LISTS sources)
  configure_file("lib/${source}" "${library}/${source}" COPYONLY)
endforeach()
