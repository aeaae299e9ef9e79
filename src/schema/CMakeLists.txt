find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

lmprof_library(schema exports.cpp json_report.cpp rows.cpp schema.cpp tables.cpp)
target_link_libraries(lmprof_schema
  PUBLIC lmprof_analysis nlohmann_json::nlohmann_json PRIVATE fmt::fmt)
