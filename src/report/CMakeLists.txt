find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

lmprof_library(report
  csv.cpp document.cpp document_html.cpp json.cpp markdown.cpp markdown_text.cpp report.cpp
  resources.cpp text.cpp text_table.cpp wording.cpp)
target_link_libraries(lmprof_report
  PUBLIC lmprof_analysis nlohmann_json::nlohmann_json PRIVATE fmt::fmt-header-only)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
target_sources(lmprof_report PRIVATE html.cpp html_data.cpp)
lmprof_embed(lmprof_report lmprof::report kPageHtml html/page.html)
lmprof_embed(lmprof_report lmprof::report kPageStyle html/style.css)
lmprof_embed(lmprof_report lmprof::report kPageScript
  html/dom.js html/format.js html/plot.js html/table.js html/verdict.js html/latency.js
  html/breakdown.js html/heat_map.js html/timeline.js html/roofline.js html/depth.js html/main.js)
