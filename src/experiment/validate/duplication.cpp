// LM-Meter's method, for comparison: runs extra copies of each top kernel, and compares the time
// that one copy adds with lmprof's time for that kernel.
#include <algorithm>

#include "abi/experiment.h"
#include "analysis/event_times.h"
#include "experiment/validate/kernels.h"
#include "experiment/validate/stages.h"

namespace lmprof::validate {
namespace {

using analysis::kNsPerMs;

constexpr double kMaxCopies = 1000;

// Uses enough copies to double a token's time. For an OpenCL kernel, the validation library chooses
// the number itself.
std::vector<Kernel> kernels_to_duplicate(const analysis::Totals& totals,
                                         const std::string& backend) {
  std::vector<Kernel> kernels = top_kernels(totals, backend);
  const analysis::PhaseTotal* decode = backend == "CPU" ? totals.phase(analysis::kDecode) : nullptr;
  for (Kernel& kernel : kernels) {
    const double copies = decode != nullptr ? decode->total_ms / kernel.total_ms : kMaxCopies;
    kernel.amount = static_cast<std::uint64_t>(std::clamp(copies, 4.0, kMaxCopies));
  }
  return kernels;
}

void add_tokens(Recording& recording, const std::vector<std::uint64_t>& numbers, Kernel& kernel) {
  const analysis::NamedTotal before = recording.kernel_in(numbers[1], kernel);
  const analysis::NamedTotal with_copies = recording.kernel_in(numbers[3], kernel);
  const analysis::NamedTotal after = recording.kernel_in(numbers[5], kernel);
  if (before.count == 0 || after.count != before.count ||
      with_copies.count != before.count * (kernel.amount + 1))
    return;
  const auto added = static_cast<double>(before.count * kernel.amount);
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

void add_duplicates(Recording& recording, const std::vector<Result>& results,
                    std::vector<Kernel>& kernels) {
  for (const auto& [kind, numbers, text] : results) {
    if (numbers.empty() || numbers[0] >= kernels.size()) continue;
    if (kind == abi::experiments::kCpuDuplicates && numbers.size() == 7)
      add_tokens(recording, numbers, kernels[numbers[0]]);
    if (kind == abi::experiments::kOpenClDuplicates && numbers.size() == 6)
      add_launches(recording, numbers, kernels[numbers[0]]);
  }
}

}  // namespace

void duplicate_kernels(Runner& runner, const analysis::Summary& recording,
                       const std::string& backend, Budget budget, Validation& validation) {
  std::vector<Kernel> kernels = kernels_to_duplicate(recording.totals, backend);
  sample_kernels(
      runner,
      backend == "CPU" ? abi::experiments::kCpuDuplicates : abi::experiments::kOpenClDuplicates,
      add_duplicates, budget, kernels, validation);
  leave_out_unsampled(kernels, "Not duplicated", validation);
  for (const Kernel& kernel : kernels) {
    const Agreement agreement(kernel.samples);
    const Agreement of_duplicates(kernel.of_duplicates);
    const Status status = judge_kernel(agreement, of_duplicates);
    // A failure is in the times of the copies themselves, where warm caches are no excuse.
    validation.accuracy.push_back({kernel.name, kernel.op, agreement, of_duplicates, status,
                                   Accuracy::Kind::kKernel, status == Status::kFail});
  }
}

}  // namespace lmprof::validate
