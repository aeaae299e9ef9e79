set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_library(empty_ggml SHARED ${PROJECT_SOURCE_DIR}/tests/fixtures/toy_ggml.cpp)
target_include_directories(empty_ggml PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
# As conda-forge builds ggml.
target_compile_options(empty_ggml PRIVATE -fno-plt)

add_executable(span_cost span_cost.cpp ${PROJECT_SOURCE_DIR}/src/probe/validation/hook_switch.cpp)
target_link_libraries(span_cost PRIVATE empty_ggml lmprof_probe_core)

add_executable(marker_cost marker_cost.cpp)
target_link_libraries(marker_cost PRIVATE lmprof_abi lmprof::markers ${CMAKE_DL_LIBS})

add_executable(short_lives short_lives.cpp)
target_link_libraries(short_lives PRIVATE lmprof::markers)

add_executable(decode_loop decode_loop.cpp)
target_link_libraries(decode_loop PRIVATE lmprof_abi ${CMAKE_DL_LIBS})
target_link_options(decode_loop PRIVATE -rdynamic)

add_library(barrier_timer MODULE barrier_timer.cpp)
target_link_libraries(barrier_timer PRIVATE lmprof_abi ${CMAKE_DL_LIBS})

foreach(program repeat_trace scaled_trace)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE lmprof_trace)
endforeach()

if(TARGET vulkan_setup)
  add_executable(opencl_launches opencl_launches.cpp)
  target_link_libraries(opencl_launches PRIVATE lmprof_probe_core)
  add_executable(vulkan_launches vulkan_launches.cpp)
  target_link_libraries(vulkan_launches PRIVATE vulkan_setup)
  foreach(program opencl_launches vulkan_launches)
    target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  endforeach()
endif()

add_library(level_switch MODULE level_switch.cpp)
foreach(source validation/hook_switch.cpp hooks/module.cpp runtime/bridge.cpp)
  target_sources(level_switch PRIVATE ${PROJECT_SOURCE_DIR}/src/probe/${source})
endforeach()
target_link_libraries(level_switch PRIVATE lmprof_abi ${CMAKE_DL_LIBS})
target_compile_options(level_switch PRIVATE -fvisibility=hidden -fvisibility-inlines-hidden)
