find_package(GTest REQUIRED)

add_executable(ring_tests unit/ring_test.cpp)
target_link_libraries(ring_tests PRIVATE lmprof_abi GTest::gtest_main)
add_test(NAME ring_tests COMMAND ring_tests)

add_executable(unit_tests
  unit/analysis_test.cpp unit/command_mask_test.cpp unit/device_test.cpp unit/drain_test.cpp
  unit/differences_test.cpp unit/onnx_profile_test.cpp unit/overhead_limit_test.cpp
  unit/energy_test.cpp unit/findings_test.cpp unit/validate_test.cpp unit/packed_relocations_test.cpp
  unit/node_names_test.cpp unit/report_test.cpp unit/classifier_test.cpp unit/trace_test.cpp
  unit/experiments_test.cpp unit/limit_trials_test.cpp unit/shift_test.cpp
  unit/disturbance_test.cpp unit/predict_test.cpp unit/auto_level_test.cpp
  unit/charts_test.cpp unit/memory_test.cpp unit/packages_test.cpp unit/roofline_test.cpp
  unit/follower_test.cpp unit/schema_test.cpp unit/module_test.cpp unit/samples_test.cpp
  unit/arm_decoder_test.cpp unit/account_test.cpp unit/workload_test.cpp
  unit/flight_recorder_test.cpp unit/outbox_test.cpp unit/request_follower_test.cpp
  unit/index_test.cpp unit/long_trace_test.cpp)
lmprof_unity_build(unit_tests)
lmprof_share_precompiled_headers(unit_tests)
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(unit_tests PRIVATE
  lmprof_export lmprof_import lmprof_probe_core lmprof_record lmprof_report lmprof_validate
  lmprof_bench lmprof_diff lmprof_live lmprof_predict lmprof_tune capstone GTest::gmock GTest::gtest_main)

add_test(NAME unit_tests COMMAND unit_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

find_package(rapidcheck REQUIRED)
add_executable(property_tests unit/property_test.cpp unit/random_servers_test.cpp
               unit/roofline_property_test.cpp)
target_include_directories(property_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(property_tests PRIVATE lmprof_report rapidcheck GTest::gtest_main)
lmprof_optimize_lightly(unit_tests property_tests)
add_test(NAME property_tests COMMAND property_tests)
# Seeded, so that a failure comes from a change. Run by hand, it takes a new seed each time.
set_tests_properties(property_tests PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=200")

add_subdirectory(fuzz)

# test_released.py builds these itself. The targets tell clang-tidy how.
file(GLOB releases RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/released released/*/program.cpp)
list(TRANSFORM releases REPLACE "/.*" "")
foreach(release ${releases})
  add_library(program_of_${release} OBJECT EXCLUDE_FROM_ALL released/${release}/program.cpp)
  target_include_directories(program_of_${release} PRIVATE released/${release}/include)
endforeach()

# Likewise for test_new_engine.py.
file(GLOB_RECURSE example_engine ../examples/engine/*.c ../examples/engine/*.cpp)
add_library(example_engine OBJECT EXCLUDE_FROM_ALL ${example_engine})
target_include_directories(example_engine PRIVATE ${PROJECT_SOURCE_DIR}/src)

# Programs for the end-to-end tests, which use the release build.
if(NOT LMPROF_SANITIZE)
  add_subdirectory(fixtures)
endif()
