find_path(TOML_HEADERS toml++/toml.h REQUIRED)

lmprof_library(tune
  breakdown.cpp builds.cpp output.cpp placeholders.cpp plan.cpp plan_file.cpp remembered_paths.cpp search.cpp
  spelling.cpp starting_plan.cpp trade_off.cpp trials.cpp tuner.cpp)
target_include_directories(lmprof_tune SYSTEM PRIVATE ${TOML_HEADERS})
target_link_libraries(lmprof_tune PUBLIC lmprof_harness PRIVATE lmprof_import)
