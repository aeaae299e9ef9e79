lmprof_library(trace
  chunk.cpp chunk_encoder.cpp chunk_reader.cpp clocks.cpp definitions.cpp differences.cpp
  possible_values.cpp reader.cpp writer.cpp written_definitions.cpp)

# A device's recorder only writes, and goes without compression rather than need a library there.
if(NOT LMPROF_PARTS STREQUAL device)
  find_path(ZSTD_HEADERS zstd.h REQUIRED)
  # Static where possible: `--on` copies this machine's recorder to devices of its kind.
  find_library(ZSTD_ARCHIVE NAMES libzstd.a zstd REQUIRED)
  target_include_directories(lmprof_trace SYSTEM PRIVATE ${ZSTD_HEADERS})
  target_link_libraries(lmprof_trace PRIVATE ${ZSTD_ARCHIVE})
  target_compile_definitions(lmprof_trace PRIVATE LMPROF_HAS_ZSTD)
endif()
