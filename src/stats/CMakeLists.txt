lmprof_library(stats estimate.cpp)
