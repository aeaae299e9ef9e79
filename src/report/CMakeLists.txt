find_package(fmt REQUIRED)

lmprof_library(report
  csv.cpp html.cpp html/page_data.cpp json.cpp overview.cpp report.cpp trace_cache.cpp
  document.cpp document/html.cpp document/markdown.cpp document/text.cpp
  sentences/account.cpp sentences/caveats.cpp sentences/functions.cpp sentences/resources.cpp sentences/results.cpp
  sentences/setup.cpp
  text_table.cpp wording.cpp)
target_link_libraries(lmprof_report PUBLIC lmprof_schema PRIVATE fmt::fmt utf8proc)

find_file(LMPROF_D3 d3.min.js PATHS /usr/share/nodejs/d3/dist NO_CMAKE_FIND_ROOT_PATH REQUIRED
          DOC "d3.min.js of D3 5, which draws the page's charts")

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
lmprof_embed(lmprof_report lmprof::report kPageHtml html/page.html)
lmprof_embed(lmprof_report lmprof::report kPageStyle html/style.css)
lmprof_embed(lmprof_report lmprof::report kD3 ${LMPROF_D3})
lmprof_embed(lmprof_report lmprof::report kPageScript
  html/dom.js html/format.js html/plot.js html/table.js html/verdict.js html/latency.js
  html/breakdown.js html/heat_map.js html/timeline.js html/flame_graph.js html/roofline.js
  html/depth.js html/whole_run.js html/main.js)
