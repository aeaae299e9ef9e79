find_package(fmt REQUIRED)

# The files at the top are what other folders ask for. The subfolders work it out.
lmprof_library(analysis
  analyzer.cpp batch_costs.cpp charts.cpp filter.cpp flames.cpp intervals.cpp overlap_index.cpp
  overview.cpp running_analysis.cpp running_arrivals.cpp running_requests.cpp selection.cpp
  timeline.cpp token_timeline.cpp
  account/avoidable.cpp account/outliers.cpp account/unneeded_work.cpp
  account/unseen_loads.cpp account/wait.cpp
  classifier/batch.cpp classifier/classifier.cpp classifier/context.cpp classifier/pipelines.cpp
  classifier/requests_in_time.cpp classifier/sequence.cpp classifier/unnamed_sequences.cpp
  index/chunk_times.cpp index/index.cpp index/index_writer.cpp
  phases/activity.cpp phases/launch_log.cpp phases/phase_log.cpp phases/requests.cpp
  phases/arrivals.cpp phases/engine_time.cpp phases/probe_cost.cpp phases/tokens.cpp
  samples/function_totals.cpp samples/host_work.cpp samples/joined_samples.cpp
  samples/measured_time.cpp samples/placement.cpp samples/sample_log.cpp
  sensors/energy.cpp sensors/latest_readings.cpp sensors/memory.cpp sensors/sensor_totals.cpp
  sensors/series.cpp
  totals/attended_positions.cpp totals/step_stalls.cpp totals/part_finder.cpp totals/roofs.cpp
  totals/device_totals.cpp totals/kernel_totals.cpp totals/phase_totals.cpp
  totals/recording_facts.cpp totals/roofline.cpp totals/thinning.cpp totals/timed_steps.cpp
  totals/running_ops.cpp totals/wall_time.cpp totals/work_counter.cpp totals/work_filing.cpp
  totals/work_totals.cpp)
target_link_libraries(lmprof_analysis PUBLIC lmprof_engines PRIVATE fmt::fmt)
add_subdirectory(findings)
