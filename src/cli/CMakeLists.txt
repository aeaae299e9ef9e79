find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(lmprof
  bench_command.cpp diff_command.cpp doctor_command.cpp export_command.cpp flags.cpp
  flight_flags.cpp main.cpp output.cpp predict_command.cpp record_command.cpp report_command.cpp
  tune_command.cpp validate_command.cpp help/completions.cpp help/help.cpp help/man_page.cpp)
target_link_libraries(lmprof PRIVATE
  lmprof_bench lmprof_diff lmprof_doctor lmprof_export lmprof_import lmprof_live lmprof_predict
  lmprof_report lmprof_symbols lmprof_targets lmprof_tune lmprof_validate
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
lmprof_unity_build(lmprof)
target_compile_definitions(lmprof PRIVATE LMPROF_VERSION="${PROJECT_VERSION}")
set_target_properties(lmprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
