find_package(fmt REQUIRED)

lmprof_library(targets
  adb.cpp android_app.cpp builds.cpp device.cpp device_run.cpp fetch.cpp interrupts.cpp job.cpp
  local.cpp logged_run.cpp process.cpp remote.cpp request.cpp ssh.cpp target.cpp trace_mirror.cpp)
target_link_libraries(lmprof_targets PUBLIC lmprof_posix PRIVATE lmprof_trace fmt::fmt)
target_compile_definitions(lmprof_targets PRIVATE
  LMPROF_PRIVATE_DIR="${LMPROF_PRIVATE_DIR}" LMPROF_PLATFORM="${LMPROF_PLATFORM}")
