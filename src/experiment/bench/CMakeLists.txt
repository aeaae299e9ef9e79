find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

lmprof_library(bench addresses.cpp chat.cpp conversations.cpp output.cpp replay.cpp sustain.cpp turns.cpp)
target_link_libraries(lmprof_bench PUBLIC lmprof_harness PRIVATE lmprof_import)
target_compile_definitions(lmprof_bench PRIVATE LMPROF_HOST_DIR="${LMPROF_HOST_DIR}")

lmprof_host_program(lmprof-request request_main.cpp)
target_link_libraries(lmprof-request PRIVATE PkgConfig::HTTPLIB)
