// Matches the dispatches of ggml's Vulkan back end with graph nodes, from a hook on ggml_is_empty.
// A group is a node together with the nodes that were fused into it.
#include "probe/engines/ggml/device_nodes.h"

#include <algorithm>

#include "probe/engines/ggml/engine.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

// More nodes than the back end ever fuses into one group. A call of ggml_is_empty on a tensor
// further ahead has some other purpose, and is ignored.
constexpr std::size_t kLargestGroup = 24;

struct DeviceRun {
  Run* run;
  std::uint64_t described_as;
  std::size_t groups;
  std::uint64_t operations_before;
};

thread_local constinit DeviceRun device_run{};
// A hash of the groups last written for each graph. If two graphs share an entry, their groups are
// merely written again.
std::array<std::atomic<std::uint64_t>, 1024> written_groups;

void follow(Run& run, const Tensor* node) {
  std::size_t& groups = device_run.groups;
  // Release 5649 goes through the graph twice, and records dispatches only the second time.
  if (node == run.nodes.front() && timed_operations() == device_run.operations_before) groups = 0;
  const std::size_t from = groups > 0 ? run.group_starts[groups - 1] + 1 : 0;
  const Nodes next =
      run.nodes.subspan(from, std::min(groups > 0 ? kLargestGroup : 1, run.nodes.size() - from));
  const auto found = std::find(next.begin(), next.end(), node);
  if (found == next.end()) return;
  const auto index = static_cast<std::uint32_t>(from + (found - next.begin()));
  run.group_starts[groups++] = index;
  set_node(run.identity.hash, index);
}

void on_is_empty(Call&, const Tensor* tensor) {
  if (device_run.run != nullptr) follow(*device_run.run, tensor);
}

constexpr std::array kDeviceNodeTable = {
    hook<on_is_empty>("ggml_is_empty", Level::kKernel, "ggml-vulkan")};

}  // namespace

constinit const HookTable kDeviceNodeHooks = kDeviceNodeTable;

void begin_device_run(Run& run) {
  const bool fits = run.nodes.size() <= run.group_starts.size();
  device_run = {fits ? &run : nullptr, in_this_generation(run.identity), 0, timed_operations()};
}

void end_device_run() {
  const auto [run, described_as, groups, operations_before] = std::exchange(device_run, {});
  if (run == nullptr || groups == 0) return;
  set_node(0, 0);
  std::span starts(run->group_starts.data(), groups);
  // If the calls of ggml_is_empty did not reach the graph's end, this release makes them for some
  // other reason, and the groups are unknown.
  if (starts.back() + kLargestGroup < run->nodes.size()) starts = {};
  std::uint64_t groups_hash = described_as;
  for (const std::uint32_t index : starts) groups_hash = mix(groups_hash, index);
  std::atomic<std::uint64_t>& written = written_groups[run->identity.hash % written_groups.size()];
  if (written.load(std::memory_order_relaxed) != groups_hash &&
      emit(abi::Priority::kDescription, now(), abi::FusedGroupsRecord{run->identity.hash},
           std::as_bytes(starts))) {
    written.store(groups_hash, std::memory_order_relaxed);
  }
}

}  // namespace lmprof::probe::ggml
