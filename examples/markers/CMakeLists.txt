# cmake -S examples/markers -B build/example -DCMAKE_PREFIX_PATH=<where lmprof is installed>
cmake_minimum_required(VERSION 3.20)
project(markers_example LANGUAGES C)

if(NOT TARGET lmprof::lmprof)
  find_package(lmprof REQUIRED)
endif()
add_executable(toy_model toy_model.c)
target_link_libraries(toy_model PRIVATE lmprof::lmprof)
