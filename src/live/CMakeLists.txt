find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

lmprof_library(live
  follower.cpp metrics_server.cpp metrics_text.cpp panel.cpp processes.cpp pseudo_terminal.cpp
  screen.cpp view.cpp watchers.cpp whole_sequences.cpp)
target_link_libraries(lmprof_live PUBLIC lmprof_posix lmprof_report PRIVATE fmt::fmt)
target_compile_definitions(lmprof_live PRIVATE LMPROF_HOST_DIR="${LMPROF_HOST_DIR}")

lmprof_host_program(lmprof-http http/listener.cpp http/main.cpp)
target_link_libraries(lmprof-http PRIVATE lmprof_live PkgConfig::HTTPLIB)
