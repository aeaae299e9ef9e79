find_package(Iconv REQUIRED)
find_package(simdjson REQUIRED)
find_path(CSV_HEADERS csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(ZLIB_HEADERS zlib.h REQUIRED)
# Static where possible: each shared library delays the start of `lmprof record`.
find_library(ZLIB_ARCHIVE NAMES libz.a z REQUIRED)

lmprof_library(import
  columns.cpp csv_rows.cpp csv_table.cpp decimal_mark.cpp log_numbers.cpp log_times.cpp
  power_columns.cpp power_csv.cpp power_log.cpp power_values.cpp row_labels.cpp tegrastats.cpp
  text_file.cpp time_column.cpp
  foreign_trace.cpp traces/async_slices.cpp
  traces/chrome_event.cpp traces/chrome_file.cpp traces/chrome_trace.cpp
  traces/conversion.cpp traces/input_file.cpp traces/json_scanner.cpp traces/kineto.cpp
  traces/lm_meter_log.cpp traces/mlc.cpp traces/nesting.cpp traces/numbers.cpp
  traces/onnx_runtime.cpp traces/serving_steps.cpp traces/slice_pairs.cpp)
target_include_directories(lmprof_import SYSTEM PRIVATE ${CSV_HEADERS} ${ZLIB_HEADERS})
target_link_libraries(lmprof_import PRIVATE
  lmprof_trace Iconv::Iconv ${CSV_LIBRARY} simdjson::simdjson ${ZLIB_ARCHIVE})
