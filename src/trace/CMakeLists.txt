lmprof_library(trace chunk.cpp clocks.cpp definitions.cpp reader.cpp writer.cpp)

# A device's recorder only writes, and goes without compression rather than need a library there.
if(NOT LMPROF_PARTS STREQUAL device)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
  target_link_libraries(lmprof_trace PRIVATE PkgConfig::ZSTD)
  target_compile_definitions(lmprof_trace PRIVATE LMPROF_HAS_ZSTD)
endif()
