find_package(fmt REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)
find_package(Threads REQUIRED)
find_path(SQLITE_HEADERS sqlite3.h REQUIRED)
# Static where possible: each shared library delays the start of `lmprof record`.
find_library(SQLITE_ARCHIVE NAMES libsqlite3.a sqlite3 REQUIRED)

lmprof_library(export
  chrome.cpp data_frames.cpp export.cpp folded.cpp otlp.cpp otlp_variables.cpp perfetto.cpp
  pprof.cpp sqlite.cpp sqlite_database.cpp)
target_include_directories(lmprof_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${SQLITE_HEADERS})
target_link_libraries(lmprof_export PUBLIC lmprof_schema
  PRIVATE lmprof_posix fmt::fmt ${SQLITE_ARCHIVE} Threads::Threads ${CMAKE_DL_LIBS})
