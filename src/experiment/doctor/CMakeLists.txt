lmprof_library(doctor bug_report.cpp device_facts.cpp ways_in.cpp)
target_link_libraries(lmprof_doctor PUBLIC lmprof_harness PRIVATE lmprof_analysis lmprof_posix)
