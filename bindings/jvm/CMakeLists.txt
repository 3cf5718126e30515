# The JNI library. It is a project of its own, so that the core builds without a JDK.
cmake_minimum_required(VERSION 3.25)
project(OutspanJni LANGUAGES CXX)

set(OUTSPAN_BUILD "" CACHE PATH "The build folder of the core, whose lib/ receives the library")
find_library(OUTSPAN_LIBRARY outspan PATHS "${OUTSPAN_BUILD}/lib" NO_DEFAULT_PATH REQUIRED)
find_path(JDK_HEADERS jni.h PATHS "$ENV{JAVA_HOME}/include" NO_DEFAULT_PATH REQUIRED)

add_library(outspan_jni MODULE src/main/cpp/native.cpp src/main/cpp/values.cpp)
target_compile_features(outspan_jni PRIVATE cxx_std_20)
target_compile_options(outspan_jni PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_include_directories(outspan_jni PRIVATE ../../include)
target_include_directories(outspan_jni SYSTEM PRIVATE "${JDK_HEADERS}" "${JDK_HEADERS}/linux")
target_link_libraries(outspan_jni PRIVATE "${OUTSPAN_LIBRARY}")
set_target_properties(outspan_jni PROPERTIES
  CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden
  BUILD_RPATH_USE_ORIGIN ON
  LIBRARY_OUTPUT_DIRECTORY "${OUTSPAN_BUILD}/lib")
