find_package(Iconv REQUIRED)
find_path(CSV_HEADERS csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

lmprof_library(import
  csv_table.cpp log_numbers.cpp log_times.cpp power_columns.cpp power_csv.cpp power_log.cpp
  tegrastats.cpp text_file.cpp)
target_include_directories(lmprof_import SYSTEM PRIVATE ${CSV_HEADERS})
target_link_libraries(lmprof_import PRIVATE Iconv::Iconv ${CSV_LIBRARY})
