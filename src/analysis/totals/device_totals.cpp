// Adds up each GPU's busy time, launch delays and transfers, and finds which device ran each layer.
#include "analysis/totals/device_totals.h"

#include <algorithm>
#include <set>

namespace lmprof::analysis {
namespace {

void add_delays(Delays& sum, const Delays& more) {
  if (more.count == 0) return;
  sum.min_ms = sum.count == 0 ? more.min_ms : std::min(sum.min_ms, more.min_ms);
  sum.max_ms = std::max(sum.max_ms, more.max_ms);
  sum.count += more.count;
  sum.mean_ms += (more.mean_ms - sum.mean_ms) * static_cast<double>(more.count) /
                 static_cast<double>(sum.count);
}

// Unknown where some of the device's work may have gone unseen.
std::optional<double> idle_ms(const GpuUse& use, const BatchTotal& phase) {
  if (phase.unobserved_ms > 0) return std::nullopt;
  return std::max(0.0, phase.total_ms - use.busy_ms);
}

}  // namespace

void DeviceTotals::add_kernel(const Stratum& stratum, const DeviceWork& work,
                              std::optional<double> delay_ns) {
  GpuUse& use = use_[{stratum, work.device}];
  ++use.kernels;
  if (!delay_ns) return;
  const double ms = std::max(0.0, *delay_ns) / kNsPerMs;
  add_delays(use.launch_delay, {1, ms, ms, ms});
}

void DeviceTotals::add_transfer(const Stratum& stratum, trace::StringId device,
                                const NamedTotal& one) {
  add_named(transfers_[{stratum, device}], one);
  if (device != trace::StringId{}) add_total(use_[{stratum, device}].transfers, one);
}

void DeviceTotals::add_busy_time(const Stratum& stratum, trace::StringId device, double ns) {
  use_[{stratum, device}].busy_ms += ns / kNsPerMs;
}

void DeviceTotals::add_work_outside_phases(const DeviceWork& work) {
  outside_phases_[work.device].add(work.time);
}

void DeviceTotals::add_clock_error(trace::StringId device, double stated_ns, double seen_ns) {
  std::optional<double>& error = clock_error_ns_[device];
  if (stated_ns > 0) error = std::max({error.value_or(0), stated_ns, seen_ns});
}

void DeviceTotals::scale(const Scales& scales) {
  for (auto& [key, use] : use_) {
    const Scale by = scales[key.first];
    use.kernels = by.of(use.kernels);
    use.busy_ms *= by.time;
    use.transfers = by.of(use.transfers);
  }
  for (auto& [key, named] : transfers_) {
    for (auto& [name, total] : named) total = scales[key.first].of(total);
  }
}

void DeviceTotals::add_up(std::optional<int> segment, bool misses_work_outside_phases,
                          Totals& totals) const {
  using Place = std::pair<std::optional<std::string>, trace::StringId>;
  std::map<Place, GpuUse> uses;
  const auto key_of = [](const Bucket& bucket) { return Key{{bucket}, {}}; };
  for (const auto& [key, use] : entries_of_segment(use_, segment, key_of)) {
    const Bucket& bucket = key.first.bucket;
    GpuUse& sum = uses[{bucket.phase, key.second}];
    sum.kernels += use.kernels;
    sum.busy_ms += use.busy_ms;
    add_delays(sum.launch_delay, use.launch_delay);
    add_total(sum.transfers, use.transfers);
  }
  for (auto& [place, use] : uses) {
    use.phase = place.first;
    use.device = (*defined_)[place.second];
    if (use.phase) {
      const auto phase = totals.by_kernel_phase.find(*use.phase);
      if (phase != totals.by_kernel_phase.end()) use.idle_ms = idle_ms(use, phase->second);
    } else if (const auto all = outside_phases_.find(place.second); all != outside_phases_.end()) {
      use.busy_ms = all->second.length() / kNsPerMs;
      // Idle time is known only if no phase used a device. Otherwise the gaps between this work
      // may hold the work of phases.
      if (uses.rbegin()->first.first == std::nullopt && !misses_work_outside_phases) {
        use.idle_ms = std::max(0.0, all->second.extent() / kNsPerMs - use.busy_ms);
      }
    }
    totals.gpu_use.push_back(use);
  }

  std::map<Place, NamedTotals> transfers;
  for (const auto& [key, named] : entries_of_segment(transfers_, segment, key_of)) {
    const Bucket& bucket = key.first.bucket;
    for (const auto& [name, total] : named) add_named(transfers[{bucket.phase, key.second}], total);
  }
  for (const auto& [place, named] : transfers) {
    const auto& [phase, device] = place;
    const std::string device_name = device != trace::StringId{} ? (*defined_)[device] : kHost;
    for (const auto& [name, total] : named) totals.transfers.push_back({total, phase, device_name});
  }
}

std::vector<Gpu> DeviceTotals::gpus() const {
  std::vector<Gpu> gpus;
  for (const auto& [device, error_ns] : clock_error_ns_) {
    Gpu& gpu = gpus.emplace_back(Gpu{(*defined_)[device]});
    if (error_ns) gpu.clock_error_ms = *error_ns / kNsPerMs;
  }
  return gpus;
}

std::vector<Placement> place_layers(const Totals& totals) {
  // An engine may move a host layer's large batches to the GPU, so decode shows where layers live.
  const std::string phase = totals.phase(kDecode) != nullptr ? kDecode : kPrefill;
  std::map<std::int32_t, std::set<std::string>> devices;
  bool uses_device = false;
  // A scheduler may hand a layer's last addition to the next layer's device.
  const auto multiplies = [](const KernelTotal& kernel) { return traits_of(kernel).multiplies; };
  const bool by_multiplications = std::ranges::any_of(totals.kernels, multiplies);
  for (const KernelTotal& kernel : totals.kernels) {
    if (kernel.phase != phase) continue;
    uses_device = uses_device || kernel.device != kHost;
    if (kernel.layer && (!by_multiplications || multiplies(kernel)))
      devices[*kernel.layer].insert(kernel.device);
  }
  std::vector<Placement> runs;
  if (!uses_device) return runs;
  for (const auto& [layer, names] : devices) {
    const std::vector<std::string> list(names.begin(), names.end());
    if (runs.empty() || runs.back().devices != list || runs.back().last_layer + 1 != layer) {
      runs.push_back({layer, layer, list});
    }
    runs.back().last_layer = layer;
  }
  return runs;
}

}  // namespace lmprof::analysis
