find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

lmprof_library(report
  csv.cpp json.cpp markdown.cpp report.cpp resources.cpp text.cpp text_table.cpp wording.cpp)
target_link_libraries(lmprof_report
  PUBLIC lmprof_analysis PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json)
