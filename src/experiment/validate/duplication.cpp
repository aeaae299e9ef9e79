// The "kernels" stage of `lmprof validate`: runs extra copies of each top kernel, and compares the
// time that one copy adds with lmprof's time for that kernel.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "abi/experiment.h"
#include "analysis/analyzer.h"
#include "analysis/event_times.h"
#include "experiment/validate/stages.h"

namespace lmprof::validate {
namespace {

using analysis::kNsPerMs;

constexpr std::size_t kTopKernels = 10;
constexpr double kMaxCopies = 1000;

// The kernels with one name and op, over all layers.
struct Kernel {
  std::string name;
  std::optional<std::string> op;
  double total_ms = 0;
  std::uint64_t copies = 0;
  std::vector<Sample> samples;
  std::vector<Sample> of_duplicates;
  std::string refusal;
};

std::vector<Kernel> top_kernels(const analysis::Totals& totals, const std::string& backend) {
  std::map<std::pair<std::string, std::optional<std::string>>, double> ms_by_kernel;
  for (const analysis::KernelTotal& kernel : totals.kernels) {
    if (kernel.backend == backend && !kernel.opaque &&
        (backend != "CPU" || kernel.phase == analysis::kDecode))
      ms_by_kernel[{kernel.name, kernel.op}] += kernel.total_ms;
  }
  std::vector<Kernel> kernels;
  kernels.reserve(ms_by_kernel.size());
  for (const auto& [key, ms] : ms_by_kernel) kernels.push_back({key.first, key.second, ms});
  std::sort(kernels.begin(), kernels.end(),
            [](const Kernel& left, const Kernel& right) { return left.total_ms > right.total_ms; });
  kernels.resize(std::min(kernels.size(), kTopKernels));
  // Use enough copies to double a token's time. For an OpenCL kernel, the validation library
  // chooses the number itself.
  const analysis::PhaseTotal* decode = backend == "CPU" ? totals.phase(analysis::kDecode) : nullptr;
  for (Kernel& kernel : kernels) {
    const double copies = decode != nullptr ? decode->total_ms / kernel.total_ms : kMaxCopies;
    kernel.copies = static_cast<std::uint64_t>(std::clamp(copies, 4.0, kMaxCopies));
  }
  return kernels;
}

// A trace in which single tokens and launches can be looked up.
class Recording {
 public:
  explicit Recording(const std::filesystem::path& path) : reader_(path) {
    while (std::optional<trace::Event> event = reader_.next()) {
      if (const auto* span = std::get_if<trace::KernelSpan>(&*event))
        launches_[span->launch] = *span;
      if (const auto* loss = std::get_if<trace::Loss>(&*event)) lost_events += loss->events;
      std::visit(
          [&](const auto& value) {
            if constexpr (requires { value.phase; }) phases_[value.phase].push_back(value);
          },
          *event);
    }
  }

  // The kernel's count and time, as `lmprof report` would give them for that phase alone.
  analysis::NamedTotal kernel_in(trace::PhaseId phase, const Kernel& wanted) {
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

  const trace::KernelSpan* launch(trace::LaunchId id) const {
    const auto found = launches_.find(id);
    return found != launches_.end() ? &found->second : nullptr;
  }
  const trace::Reader& reader() const { return reader_; }

  std::uint64_t lost_events = 0;

 private:
  trace::Reader reader_;
  std::unordered_map<trace::PhaseId, std::vector<trace::Event>> phases_;
  std::unordered_map<trace::LaunchId, trace::KernelSpan> launches_;
};

void add_tokens(Recording& recording, const std::vector<std::uint64_t>& numbers, Kernel& kernel) {
  const analysis::NamedTotal before = recording.kernel_in(numbers[1], kernel);
  const analysis::NamedTotal with_copies = recording.kernel_in(numbers[3], kernel);
  const analysis::NamedTotal after = recording.kernel_in(numbers[5], kernel);
  if (before.count == 0 || after.count != before.count ||
      with_copies.count != before.count * (kernel.copies + 1))
    return;
  const auto added = static_cast<double>(before.count * kernel.copies);
  const double plain_ms = (before.total_ms + after.total_ms) / 2;
  const double truth_ms =
      (static_cast<double>(numbers[4]) - static_cast<double>(numbers[2] + numbers[6]) / 2) /
      kNsPerMs / added;
  kernel.samples.push_back({plain_ms / static_cast<double>(before.count), truth_ms});
  kernel.of_duplicates.push_back({(with_copies.total_ms - plain_ms) / added, truth_ms});
}

void add_launches(const Recording& recording, const std::vector<std::uint64_t>& numbers,
                  Kernel& kernel) {
  const trace::KernelSpan* own = recording.launch(numbers[3]);
  const trace::KernelSpan* first = recording.launch(numbers[4]);
  const trace::KernelSpan* last = recording.launch(numbers[5]);
  if (own == nullptr || first == nullptr || last == nullptr || own->duration == 0) return;
  const auto copies = static_cast<double>(numbers[1]);
  const double truth_ms = static_cast<double>(numbers[2]) / kNsPerMs / copies;
  kernel.samples.push_back({analysis::duration_ms(recording.reader(), *own), truth_ms});
  // lmprof's time for the copies includes the gaps between them, as the ground truth must.
  const double ns = analysis::interval_of(recording.reader(), *last).end -
                    analysis::interval_of(recording.reader(), *first).end;
  kernel.of_duplicates.push_back({ns / kNsPerMs / copies, truth_ms});
}

// False if the run gave no sample.
bool run_once(Runner& runner, const char* experiment, std::vector<Kernel>& kernels,
              Validation& validation) {
  std::string list;
  for (const Kernel& kernel : kernels)
    list += fmt::format("{}\t{}\t{}\n", kernel.copies, kernel.op.value_or(""), kernel.name);
  const Run run = runner.examine(experiment, list);
  Recording recording(runner.trace());
  validation.lost_events += recording.lost_events;
  bool has_samples = false;
  for (const auto& [kind, numbers, text] : run.results) {
    if (numbers.empty() || numbers[0] >= kernels.size()) continue;
    Kernel& kernel = kernels[numbers[0]];
    if (kind == abi::experiments::kRefused) kernel.refusal = text;
    if (kind == abi::experiments::kCpuDuplicates && numbers.size() == 7)
      add_tokens(recording, numbers, kernel);
    if (kind == abi::experiments::kOpenClDuplicates && numbers.size() == 6)
      add_launches(recording, numbers, kernel);
    has_samples = has_samples || !kernel.samples.empty();
  }
  return has_samples;
}

void judge_kernels(const std::vector<Kernel>& kernels, Validation& validation) {
  std::map<std::string, std::string> left_out;  // names by reason
  for (const Kernel& kernel : kernels) {
    if (kernel.samples.empty()) {
      std::string& names =
          left_out[kernel.refusal.empty()
                       ? "it ran too seldom, or not in a token of " + engines_that_switch()
                       : kernel.refusal];
      names += (names.empty() ? "" : ", ") + kernel.name;
      continue;
    }
    const Agreement agreement(kernel.samples);
    const Agreement of_duplicates(kernel.of_duplicates);
    validation.accuracy.push_back(
        {kernel.name, kernel.op, agreement, of_duplicates, judge_kernel(agreement, of_duplicates)});
  }
  for (const auto& [reason, names] : left_out)
    validation.note(fmt::format("Not duplicated, because {}: {}.", reason, names));
}

}  // namespace

void duplicate_kernels(Runner& runner, const analysis::Summary& recording, double seconds,
                       Validation& validation) {
  std::vector<std::pair<const char*, std::vector<Kernel>>> experiments = {
      {abi::experiments::kCpuDuplicates, top_kernels(recording.totals, "CPU")},
      {abi::experiments::kOpenClDuplicates, top_kernels(recording.totals, "OpenCL")}};
  std::erase_if(experiments, [](const auto& experiment) { return experiment.second.empty(); });
  if (experiments.empty())
    validation.note("No kernel can be duplicated. That takes " + engines_that_switch() +
                    "'s decode on the CPU, or OpenCL.");
  for (auto& [experiment, kernels] : experiments) {
    Budget budget(seconds / static_cast<double>(experiments.size()));
    while (budget.allows_round() && run_once(runner, experiment, kernels, validation)) {
    }
    judge_kernels(kernels, validation);
  }
}

}  // namespace lmprof::validate
