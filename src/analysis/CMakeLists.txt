find_package(fmt REQUIRED)

lmprof_library(analysis
  activity.cpp analyzer.cpp device_totals.cpp energy.cpp sensor_totals.cpp series.cpp
  filter.cpp intervals.cpp kernel_totals.cpp
  launch_log.cpp phase_log.cpp phase_totals.cpp recording_facts.cpp tables.cpp timeline.cpp
  op_demand.cpp requests.cpp roofline.cpp tokens.cpp work_counter.cpp)
target_link_libraries(lmprof_analysis PUBLIC lmprof_trace PRIVATE fmt::fmt-header-only)
add_subdirectory(findings)
target_sources(lmprof_analysis PRIVATE batch_costs.cpp charts.cpp closeup.cpp)
