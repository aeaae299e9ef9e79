find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_path(BOOST_MATH_HEADERS boost/math/distributions/students_t.hpp REQUIRED)

lmprof_library(stats estimate.cpp least_squares.cpp shift.cpp)
target_include_directories(lmprof_stats SYSTEM PRIVATE ${BOOST_MATH_HEADERS})
target_link_libraries(lmprof_stats PRIVATE Eigen3::Eigen)
# Boost would work in long double, which is slow. Eigen's vector code takes long to compile, and
# gains nothing on a few columns.
target_compile_definitions(lmprof_stats PRIVATE
  BOOST_MATH_PROMOTE_DOUBLE_POLICY=false EIGEN_DONT_VECTORIZE)
