find_package(Iconv REQUIRED)
find_path(CCTZ_HEADERS cctz/time_zone.h REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
find_path(CSV_HEADERS csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(FLATBUFFERS_HEADERS flatbuffers/flatbuffers.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(RAPIDJSON_HEADERS rapidjson/reader.h REQUIRED)
find_path(ZLIB_HEADERS zlib.h REQUIRED)
# Static where possible: each shared library delays the start of `lmprof record`.
find_library(ZLIB_ARCHIVE NAMES libz.a z REQUIRED)

lmprof_library(import
  cells.cpp columns.cpp csv_table.cpp log_times.cpp power_columns.cpp power_csv.cpp power_log.cpp
  power_values.cpp row_labels.cpp tegrastats.cpp text_file.cpp time_column.cpp units.cpp
  foreign_trace.cpp traces/async_slices.cpp traces/chrome_file.cpp traces/chrome_trace.cpp
  traces/conversion.cpp traces/etdump.cpp traces/etdump_clock.cpp traces/etdump_file.cpp
  traces/input_file.cpp traces/json_reader.cpp
  traces/kineto.cpp traces/litert_profile.cpp traces/litert_protobuf.cpp traces/litert_text.cpp
  traces/lm_meter_log.cpp traces/mlc.cpp traces/nesting.cpp traces/numbers.cpp
  traces/onnx_runtime.cpp traces/serving_steps.cpp traces/slice_pairs.cpp)
target_include_directories(lmprof_import SYSTEM PRIVATE
  ${CCTZ_HEADERS} ${CSV_HEADERS} ${FLATBUFFERS_HEADERS} ${PROTOZERO_INCLUDE_DIR}
  ${RAPIDJSON_HEADERS} ${ZLIB_HEADERS})
target_link_libraries(lmprof_import PRIVATE
  lmprof_trace fmt::fmt Iconv::Iconv utf8proc ${CCTZ_LIBRARY} ${CSV_LIBRARY} ${ZLIB_ARCHIVE})
