// Chooses the top kernels, runs an experiment on them, and looks their times up in its traces.
#include "experiment/validate/kernels.h"

#include <fmt/format.h>

#include <algorithm>

#include "abi/experiment.h"
#include "analysis/analyzer.h"
#include "experiment/validate/stages.h"

namespace lmprof::validate {

std::vector<Kernel> top_kernels(const analysis::Totals& totals, const std::string& backend) {
  constexpr std::size_t kTopKernels = 10;
  std::map<std::pair<std::string, std::optional<std::string>>, Kernel> by_name;
  for (const analysis::KernelTotal& total : totals.kernels) {
    if (total.backend != backend || total.opaque ||
        (backend == "CPU" && total.phase != analysis::kDecode))
      continue;
    Kernel& kernel =
        by_name.try_emplace({total.name, total.op}, Kernel{total.name, total.op}).first->second;
    kernel.total_ms += total.total_ms;
    kernel.count += total.count;
  }
  std::vector<Kernel> kernels;
  kernels.reserve(by_name.size());
  for (const auto& [name, kernel] : by_name) kernels.push_back(kernel);
  std::ranges::sort(kernels, std::greater(), &Kernel::total_ms);
  kernels.resize(std::min(kernels.size(), kTopKernels));
  return kernels;
}

Recording::Recording(const std::filesystem::path& path) : reader_(path) {
  while (std::optional<trace::Event> event = reader_.next()) {
    if (const auto* span = std::get_if<trace::KernelSpan>(&*event)) launches_[span->launch] = *span;
    if (const auto* loss = std::get_if<trace::Loss>(&*event)) lost_events += loss->events;
    std::visit(
        [&](const auto& value) {
          if constexpr (requires { value.phase; }) phases_[value.phase].push_back(value);
        },
        *event);
  }
}

analysis::NamedTotal Recording::kernel_in(trace::PhaseId phase, const Kernel& wanted) {
  analysis::Analyzer analyzer(reader_, {});
  for (const trace::Event& event : phases_[phase]) analyzer.add(event);
  analysis::NamedTotal total;
  for (const analysis::KernelTotal& kernel : analyzer.finish().totals.kernels) {
    if (kernel.name != wanted.name || kernel.op != wanted.op || kernel.backend != "CPU") continue;
    total.count += kernel.count;
    total.total_ms += kernel.total_ms;
  }
  return total;
}

const trace::KernelSpan* Recording::launch(trace::LaunchId id) const {
  const auto found = launches_.find(id);
  return found != launches_.end() ? &found->second : nullptr;
}

void sample_kernels(Runner& runner, const char* experiment, AddSamples add_samples, Budget budget,
                    std::vector<Kernel>& kernels, Validation& validation) {
  std::string list;
  for (const Kernel& kernel : kernels)
    list += fmt::format("{}\t{}\t{}\n", kernel.amount, kernel.op.value_or(""), kernel.name);
  while (!kernels.empty() && budget.allows_round()) {
    const Run run = runner.examine(experiment, list);
    Recording recording(runner.trace());
    validation.lost_events += recording.lost_events;
    for (const auto& [kind, numbers, text] : run.results) {
      if (kind == abi::experiments::kRefused && !numbers.empty() && numbers[0] < kernels.size())
        kernels[numbers[0]].refusal = text;
    }
    add_samples(recording, run.results, kernels);
    if (std::ranges::all_of(kernels, [](const Kernel& each) { return each.samples.empty(); }))
      return;
  }
}

void leave_out_unsampled(std::vector<Kernel>& kernels, const std::string& lead,
                         Validation& validation) {
  const std::string seldom = "it ran too seldom, or not in a token of " + engines_that_switch();
  std::map<std::string, std::string> left_out;  // names by reason
  for (const Kernel& kernel : kernels) {
    if (!kernel.samples.empty()) continue;
    std::string& names = left_out[kernel.refusal.empty() ? seldom : kernel.refusal];
    names += (names.empty() ? "" : ", ") + kernel.name;
  }
  for (const auto& [reason, names] : left_out)
    validation.note(fmt::format("{}, because {}: {}.", lead, reason, names));
  std::erase_if(kernels, [](const Kernel& kernel) { return kernel.samples.empty(); });
}

}  // namespace lmprof::validate
