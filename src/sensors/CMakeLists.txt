lmprof_library(sensors
  android_rails.cpp battery.cpp battery_gauge.cpp cgroup.cpp connections.cpp cpus.cpp files.cpp
  gpus.cpp hardware_counters.cpp helper_program.cpp hwmon_rails.cpp neighbours.cpp nvml.cpp poller.cpp
  processes.cpp rapl.cpp raspberry_pi.cpp stream.cpp survey.cpp thermal.cpp)
target_link_libraries(lmprof_sensors PUBLIC lmprof_posix ${CMAKE_DL_LIBS})
