find_path(BOOST_MATH_HEADERS boost/math/distributions/students_t.hpp REQUIRED)

lmprof_library(stats estimate.cpp)
target_include_directories(lmprof_stats SYSTEM PRIVATE ${BOOST_MATH_HEADERS})
