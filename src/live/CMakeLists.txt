find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

# Beside the private folder and not in it, since `--on` copies all of that to a device.
set(host_dir ${LMPROF_PRIVATE_DIR}-host)

lmprof_library(live
  follower.cpp latest_readings.cpp metrics_server.cpp metrics_text.cpp op_times.cpp panel.cpp
  pseudo_terminal.cpp recent_phases.cpp screen.cpp token_stream.cpp view.cpp watchers.cpp
  whole_sequences.cpp)
target_link_libraries(lmprof_live PUBLIC lmprof_report -pthread PRIVATE fmt::fmt-header-only)
target_compile_definitions(lmprof_live PRIVATE LMPROF_HOST_DIR="${host_dir}")

# A program of its own: loading cpp-httplib and its OpenSSL would slow every start of lmprof.
add_executable(lmprof-http http/listener.cpp http/main.cpp)
target_link_libraries(lmprof-http PRIVATE lmprof_live PkgConfig::HTTPLIB)
set_target_properties(lmprof-http PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${host_dir})
add_dependencies(programs lmprof-http)
install(TARGETS lmprof-http RUNTIME DESTINATION ${host_dir})
