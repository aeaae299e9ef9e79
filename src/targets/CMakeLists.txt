lmprof_library(targets local.cpp)
target_compile_definitions(lmprof_targets PRIVATE LMPROF_PRIVATE_DIR="${LMPROF_PRIVATE_DIR}")
