lmprof_library(posix spawn.cpp)
target_link_libraries(lmprof_posix PUBLIC -pthread)
