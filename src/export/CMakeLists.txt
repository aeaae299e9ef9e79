find_package(nlohmann_json REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)

lmprof_library(export chrome.cpp export.cpp perfetto.cpp)
target_include_directories(lmprof_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(lmprof_export PUBLIC lmprof_analysis PRIVATE nlohmann_json::nlohmann_json)
