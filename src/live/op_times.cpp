#include "live/op_times.h"

#include <algorithm>
#include <numeric>

#include "analysis/event_times.h"

namespace lmprof::live {

std::size_t OpTimes::number_of(const trace::Kernel& kernel) {
  // Each op is a series in somebody's database, and a JIT compiler makes up names without end.
  constexpr std::size_t kMostOps = 512;
  const trace::Definitions& defined = reader_->definitions();
  Name name{defined[kernel.op != trace::StringId{} ? kernel.op : kernel.name],
            defined[kernel.backend]};
  if (numbers_.size() >= kMostOps && !numbers_.contains(name)) name.first = "(other)";
  return numbers_.try_emplace(std::move(name), numbers_.size()).first->second;
}

void OpTimes::add(trace::KernelId kernel, double ms, Times& times) {
  const auto place = static_cast<std::size_t>(kernel);
  if (place >= numbers_by_kernel_.size()) numbers_by_kernel_.resize(place + 1);
  std::optional<std::size_t>& number = numbers_by_kernel_[place];
  if (!number) number = number_of(reader_->definitions()[kernel]);
  if (*number >= times.size()) times.resize(*number + 1);
  times[*number] += ms;
}

void OpTimes::add(const trace::GraphRun& run, Times& times) {
  if (run.lane != 0) return;
  const double ms_per_tick = analysis::time_of(*reader_, run).ns_per_tick / analysis::kNsPerMs;
  const std::vector<trace::KernelId>& kernels = reader_->definitions()[run.graph].kernels;
  for (std::size_t place = 0; place < kernels.size(); ++place) {
    if (kernels[place] == trace::KernelId{}) continue;
    const auto duration = static_cast<std::int64_t>(run.durations[place]);
    add(kernels[place], static_cast<double>(duration) * ms_per_tick, times);
  }
}

void OpTimes::add(const trace::KernelSpan& span, Times& times) {
  add(span.kernel, analysis::duration_ms(*reader_, span), times);
}

void OpTimes::add_phase(const std::string& phase, double total_ms, const Times& times) {
  PhaseOps& sum = phases_[phase];
  sum.total_ms += total_ms;
  sum.ops.resize(std::max(sum.ops.size(), times.size()));
  for (std::size_t number = 0; number < times.size(); ++number) sum.ops[number] += times[number];
}

std::vector<OpSum> OpTimes::longest_first() const {
  std::vector<OpSum> rows;
  for (const auto& [phase, sum] : phases_) {
    const double whole_ms =
        phase.empty() ? std::accumulate(sum.ops.begin(), sum.ops.end(), 0.0) : sum.total_ms;
    for (const auto& [name, number] : numbers_) {
      if (number >= sum.ops.size() || sum.ops[number] <= 0) continue;
      OpSum& row = rows.emplace_back(OpSum{phase, name.first, name.second, sum.ops[number]});
      if (whole_ms > 0) row.percent = 100 * row.total_ms / whole_ms;
    }
  }
  std::stable_sort(rows.begin(), rows.end(), [](const OpSum& left, const OpSum& right) {
    return left.total_ms > right.total_ms;
  });
  return rows;
}

}  // namespace lmprof::live
