add_library(lmprof_abi INTERFACE)
target_include_directories(lmprof_abi INTERFACE ${PROJECT_SOURCE_DIR}/src)
