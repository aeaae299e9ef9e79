lmprof_library(record
  child.cpp command_mask.cpp device_kernels.cpp diagnosis.cpp drain.cpp graph_catalog.cpp
  injection.cpp lane_decoder.cpp machine.cpp output_file.cpp probe_clock.cpp recorder.cpp
  ring_decoder.cpp shared_session.cpp signal_relay.cpp)
target_link_libraries(lmprof_record PUBLIC lmprof_abi lmprof_trace)
target_compile_definitions(lmprof_record PRIVATE LMPROF_VERSION="${PROJECT_VERSION}")

add_executable(lmprof-recorder main.cpp)
target_link_libraries(lmprof-recorder PRIVATE lmprof_record)
set_target_properties(lmprof-recorder PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT})
