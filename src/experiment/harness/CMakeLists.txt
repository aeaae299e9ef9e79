lmprof_library(harness
  command.cpp disturbance.cpp journal.cpp metrics.cpp model_parts.cpp parcel.cpp progress.cpp
  provenance.cpp recording.cpp testbed.cpp)
target_link_libraries(lmprof_harness
  PUBLIC lmprof_report lmprof_stats lmprof_targets fmt::fmt)
