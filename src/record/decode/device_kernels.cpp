// Joins each GPU kernel with the graph nodes or the op that it ran, and writes it to the trace.
#include "record/decode/device_kernels.h"

#include <utility>

namespace lmprof::record {
namespace {

// Far more than any graph has kernels. If so many are held back, the record of the groups was lost.
constexpr std::size_t kMaxWaiting = 1 << 16;

}  // namespace

void DeviceKernels::write_with(trace::KernelId described, Waiting& waiting) {
  trace::Kernel& kernel = waiting.kernel;
  if (described != trace::KernelId{}) {
    const trace::Kernel& node = writer_->definitions()[described];
    kernel.node = node.node != trace::StringId{} ? node.node : node.name;
    kernel.op = node.op;
    kernel.layer = node.layer;
    kernel.weight = node.weight;
    kernel.output = node.output;
    kernel.inputs = node.inputs;
    if (node.step != trace::StringId{}) kernel.step = node.step;
  }
  waiting.span.kernel = writer_->intern(kernel);
  writer_->write(waiting.span);
}

void DeviceKernels::write(const trace::KernelSpan& span, trace::Kernel kernel, std::uint64_t graph,
                          std::uint32_t node) {
  Waiting waiting{span, std::move(kernel), graph, node};
  if (graph == 0) return write_with({}, waiting);
  if (const auto groups = fused_groups_.find(graph); groups != fused_groups_.end()) {
    const auto group = groups->second.find(node);
    return write_with(group != groups->second.end() ? group->second : trace::KernelId{}, waiting);
  }
  if (const auto op = ops_->find(graph); op != trace::KernelId{}) return write_with(op, waiting);
  waiting_.push_back(std::move(waiting));
  if (waiting_.size() == kMaxWaiting) finish();
}

void DeviceKernels::set_fused_groups(std::uint64_t graph,
                                     const std::vector<std::uint32_t>& group_starts) {
  FusedGroups& groups = fused_groups_[graph] = {};
  if (DescribedGraph* found = graphs_->find(graph)) {
    DescribedGraph& described = *found;
    std::size_t place = 0;
    for (std::size_t group = 0; group < group_starts.size(); ++group) {
      place = described.place_of(group_starts[group], place);
      const std::size_t end = group + 1 < group_starts.size()
                                  ? described.place_of(group_starts[group + 1], place)
                                  : described.size();
      if (end > place && described.is_at(group_starts[group], place)) {
        groups[group_starts[group]] = described.kernel_between(place, end, *writer_);
      }
    }
  }
  for (Waiting& waiting : std::exchange(waiting_, {})) {
    write(waiting.span, std::move(waiting.kernel), waiting.graph, waiting.node);
  }
}

void DeviceKernels::drop_groups_without_graph() {
  std::erase_if(fused_groups_,
                [&](const auto& entry) { return graphs_->find(entry.first) == nullptr; });
}

void DeviceKernels::finish() {
  for (Waiting& waiting : std::exchange(waiting_, {})) write_with({}, waiting);
}

}  // namespace lmprof::record
