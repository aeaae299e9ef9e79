# Under the fuzz preset these are libFuzzer programs. Under any other they only replay their cases.
add_custom_target(fuzzers)
set(has_libfuzzer OFF)
if(LMPROF_SANITIZE MATCHES fuzzer)
  set(has_libfuzzer ON)
endif()

add_library(fuzz_input STATIC input.cpp)
target_include_directories(fuzz_input PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
add_library(fuzz_replay STATIC replay.cpp)
target_link_libraries(fuzz_replay PRIVATE fuzz_input)

# fuzzer(NAME LIBRARY...)
function(fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE fuzz_input ${ARGN})
  add_dependencies(fuzzers ${name}_fuzzer)
  if(has_libfuzzer)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    target_compile_definitions(${name}_fuzzer PRIVATE LMPROF_HAS_LIBFUZZER)
  else()
    target_link_libraries(${name}_fuzzer PRIVATE fuzz_replay)
    add_test(NAME ${name}_cases COMMAND ${name}_fuzzer ${CMAKE_CURRENT_SOURCE_DIR}/cases/${name})
  endif()
endfunction()

# Each of these takes its one file, and not the whole of the probe.
fuzzer(onnx_profile)
target_sources(onnx_profile_fuzzer PRIVATE
  ${PROJECT_SOURCE_DIR}/src/probe/engines/onnxruntime/profile_file.cpp)

fuzzer(onnx_model)
target_sources(onnx_model_fuzzer PRIVATE
  ${PROJECT_SOURCE_DIR}/src/probe/engines/onnxruntime/model_file.cpp)

fuzzer(elf lmprof_record)
fuzzer(ring lmprof_record)
fuzzer(foreign_trace lmprof_import)
fuzzer(power_log lmprof_import)
fuzzer(trace lmprof_export lmprof_report)
add_library(trace_mutator OBJECT trace_mutator.cpp)
target_link_libraries(trace_mutator PRIVATE lmprof_trace)
if(has_libfuzzer)
  target_link_libraries(trace_fuzzer PRIVATE trace_mutator)
endif()
