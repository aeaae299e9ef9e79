lmprof_library(diff comparison.cpp ab_test.cpp output.cpp parts.cpp sample.cpp scatter.cpp)
target_link_libraries(lmprof_diff PUBLIC lmprof_harness)
