lmprof_library(lab
  command.cpp disturbance.cpp journal.cpp metrics.cpp progress.cpp recording.cpp site.cpp)
target_link_libraries(lmprof_lab
  PUBLIC lmprof_report lmprof_stats lmprof_targets fmt::fmt)
