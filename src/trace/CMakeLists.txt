find_package(PkgConfig REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

lmprof_library(trace chunk.cpp clocks.cpp definitions.cpp reader.cpp writer.cpp)
target_link_libraries(lmprof_trace PRIVATE PkgConfig::ZSTD)
