find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

lmprof_library(live
  follower.cpp growing_trace.cpp host_program.cpp metrics_server.cpp metrics_text.cpp outbox.cpp
  panel.cpp processes.cpp pseudo_terminal.cpp request_follower.cpp screen.cpp span_sender.cpp
  view.cpp watchers.cpp whole_sequences.cpp)
target_link_libraries(lmprof_live PUBLIC lmprof_export lmprof_posix lmprof_report PRIVATE fmt::fmt)
target_compile_definitions(lmprof_live PRIVATE LMPROF_HOST_DIR="${LMPROF_HOST_DIR}")

lmprof_host_program(lmprof-http http/listener.cpp http/main.cpp)
target_link_libraries(lmprof-http PRIVATE lmprof_live PkgConfig::HTTPLIB)

lmprof_host_program(lmprof-otlp otlp/collector.cpp otlp/main.cpp)
lmprof_unity_build(lmprof-otlp)
target_include_directories(lmprof-otlp SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(lmprof-otlp PRIVATE LMPROF_VERSION="${PROJECT_VERSION}")
target_link_libraries(lmprof-otlp PRIVATE lmprof_live PkgConfig::HTTPLIB)
