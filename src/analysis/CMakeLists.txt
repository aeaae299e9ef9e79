lmprof_library(analysis
  analyzer.cpp filter.cpp intervals.cpp kernel_totals.cpp phase_log.cpp phase_totals.cpp
  recording_facts.cpp tables.cpp timeline.cpp tokens.cpp)
target_link_libraries(lmprof_analysis PUBLIC lmprof_trace)
