find_package(fmt REQUIRED)

lmprof_library(validate
  delays.cpp duplication.cpp figures.cpp kernels.cpp output.cpp pairing.cpp runner.cpp
  validation.cpp whole_runs.cpp)
target_link_libraries(lmprof_validate
  PUBLIC lmprof_analysis lmprof_posix lmprof_stats lmprof_targets
  PRIVATE lmprof_harness lmprof_report fmt::fmt)
