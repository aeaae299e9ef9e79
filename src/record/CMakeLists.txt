lmprof_library(record
  checkup.cpp child.cpp command_mask.cpp device_kernels.cpp diagnosis.cpp drain.cpp elf_file.cpp
  graph_catalog.cpp limit_loops.cpp limit_trials.cpp output_relay.cpp program_checkup.cpp sensor_log.cpp
  injection.cpp lane_decoder.cpp machine.cpp output_file.cpp page_cache.cpp pause_watch.cpp probe_clock.cpp
  phase_rules.cpp recorder.cpp ring_decoder.cpp session_memory.cpp shared_session.cpp
  orphans.cpp pid_namespaces.cpp probe_folder.cpp process_tree.cpp session_sockets.cpp
  device_limits.cpp scratch_folder.cpp signal_relay.cpp temperature.cpp trace_start.cpp)
target_link_libraries(lmprof_record PUBLIC lmprof_abi lmprof_engines lmprof_sensors lmprof_trace)
target_compile_definitions(lmprof_record PRIVATE LMPROF_VERSION="${PROJECT_VERSION}")
set_source_files_properties(injection.cpp PROPERTIES COMPILE_DEFINITIONS LMPROF_LIBC="${LMPROF_LIBC}")

add_executable(lmprof-recorder main.cpp)
target_link_libraries(lmprof-recorder PRIVATE lmprof_record)
set_target_properties(lmprof-recorder PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT})
if(LMPROF_MUSL_SPECS)
  target_link_options(lmprof-recorder PRIVATE -static)  # it is built with glibc, which won't be there
elseif(LMPROF_LIBC STREQUAL glibc)
  # A device may have an older C++ library, and loading one delays the command by a millisecond or two.
  target_link_options(lmprof-recorder PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
endif()
