add_subdirectory(samples)

lmprof_library(record
  recorder.cpp
  attach/borrowed_thread.cpp attach/process_memory.cpp attach/remote_call.cpp
  attach/running_process.cpp attach/safe_point.cpp
  common/probe_clock.cpp common/process_maps.cpp common/process_tree.cpp
  decode/barriers.cpp decode/device_kernels.cpp decode/graph_catalog.cpp decode/lane_decoder.cpp
  decode/ring_decoder.cpp
  doctor/checkup.cpp doctor/diagnosis.cpp doctor/elf_file.cpp doctor/program_checkup.cpp
  doctor/temperature.cpp
  flight/flight_recorder.cpp flight/lasting_facts.cpp flight/outline.cpp flight/retention.cpp
  flight/rewrite.cpp flight/slow_watch.cpp
  launch/child.cpp launch/injection.cpp launch/orphans.cpp launch/output_relay.cpp
  launch/page_cache.cpp launch/probe_folder.cpp launch/signal_relay.cpp launch/stopwatch.cpp
  limits/device_limits.cpp limits/gpu_trials.cpp limits/limit_loops.cpp limits/limit_trials.cpp
  output/command_mask.cpp output/machine.cpp output/output_file.cpp output/trace_start.cpp
  session/phase_rules.cpp session/pid_namespaces.cpp session/session_memory.cpp
  session/session_sockets.cpp session/shared_session.cpp
  sources/attacher.cpp sources/drain.cpp sources/overhead_limit.cpp sources/pause_watch.cpp
  sources/sampler.cpp sources/sensor_log.cpp)
lmprof_one_unit(lmprof_record)
target_link_libraries(lmprof_record PUBLIC
  lmprof_abi lmprof_engines lmprof_posix lmprof_samples lmprof_sensors lmprof_trace)
target_compile_definitions(lmprof_record PRIVATE
  LMPROF_VERSION="${PROJECT_VERSION}" LMPROF_LIBC="${LMPROF_LIBC}")

add_executable(lmprof-recorder main.cpp)
target_link_libraries(lmprof-recorder PRIVATE lmprof_record)
set_target_properties(lmprof-recorder PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT})
if(TARGET lmprof_musl_for_android)
  target_link_libraries(lmprof-recorder PRIVATE lmprof_musl_for_android)
endif()
if(LMPROF_MUSL_SPECS)
  target_link_options(lmprof-recorder PRIVATE -static)  # it is built with glibc, which won't be there
elseif(LMPROF_LIBC STREQUAL glibc)
  # A device may have an older C++ library, and loading one delays the command by a millisecond or two.
  target_link_options(lmprof-recorder PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
endif()
