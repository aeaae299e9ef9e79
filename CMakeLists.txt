cmake_minimum_required(VERSION 3.25)
project(lmprof VERSION 0.1.0 LANGUAGES C CXX)

option(LMPROF_TESTS "Build the tests and their fixtures" OFF)
option(LMPROF_BENCHMARKS "Build the benchmarks" OFF)
set(LMPROF_SANITIZE "" CACHE STRING "Sanitizers for the unit tests, such as address,undefined")

include(cmake/Settings.cmake)

add_custom_target(programs)
foreach(folder abi probe probe/gpu trace record analysis report export targets cli)
  add_subdirectory(src/${folder})
endforeach()

add_dependencies(programs lmprof lmprof-recorder lmprof-probe)
install(TARGETS lmprof RUNTIME DESTINATION bin)
install(TARGETS lmprof-recorder lmprof-probe
        RUNTIME DESTINATION ${LMPROF_PRIVATE_DIR} LIBRARY DESTINATION ${LMPROF_PRIVATE_DIR})
install(FILES LICENSE DESTINATION share/doc/lmprof)

if(LMPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LMPROF_BENCHMARKS)
  add_subdirectory(bench)
endif()
