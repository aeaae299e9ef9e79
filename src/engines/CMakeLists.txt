file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
lmprof_library(engines ${sources})
target_link_libraries(lmprof_engines PUBLIC lmprof_trace)
