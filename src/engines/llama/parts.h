// The parts of llama.cpp's description, by the file that has them.
#pragma once

#include "engines/engine.h"

namespace lmprof::engines::llama {

// commands.cpp
inline constexpr int kPort = 9931;
inline constexpr int kOlderPort = 8080;
bool is_program(std::string_view name);
std::optional<Invocation> find_invocation(const Words& command);
bool runs_benchmark(const Words& command);
bool asks_for_gpu(const Words& command);

// remedies.cpp
std::string advise(const Remedy& remedy, const Setup& setup);
std::vector<Parameter> parameters_for(Change change, const Setup& setup);

// bench_plan.cpp
std::unique_ptr<BenchmarkPlan> make_benchmark_plan();

// model_file.cpp
ModelFiles model_files();

// timers.cpp
Timers timers_in(const std::string& log);

}  // namespace lmprof::engines::llama
