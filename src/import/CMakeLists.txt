find_package(Iconv REQUIRED)
find_path(CSV_HEADERS csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

lmprof_library(import
  columns.cpp csv_rows.cpp csv_table.cpp decimal_mark.cpp log_numbers.cpp log_times.cpp
  power_columns.cpp power_csv.cpp power_log.cpp power_values.cpp row_labels.cpp tegrastats.cpp
  text_file.cpp time_column.cpp)
target_include_directories(lmprof_import SYSTEM PRIVATE ${CSV_HEADERS})
target_link_libraries(lmprof_import PRIVATE Iconv::Iconv ${CSV_LIBRARY})
