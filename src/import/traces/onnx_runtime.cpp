// Converts the Chrome trace that ONNX Runtime writes with `enable_profiling`.
#include <algorithm>

#include "abi/layer_in.h"
#include "import/traces/dialect.h"
#include "import/traces/nesting.h"
#include "import/traces/numbers.h"

namespace lmprof::import {
namespace {

constexpr std::string_view kNodeSuffix = "_kernel_time";
constexpr std::string_view kProviderSuffix = "ExecutionProvider";

// On these providers a node only queues work for the GPU, so its time is not the work's.
bool queues_work(std::string_view provider) {
  for (const std::string_view name :
       {"CUDA", "ROCM", "Tensorrt", "NvTensorRTRTX", "MIGraphX", "Dml", "WebGpu", "Js"}) {
    if (provider == name) return true;
  }
  return false;
}

class OnnxRuntime : public Dialect {
 public:
  explicit OnnxRuntime(Conversion& conversion) : out_(&conversion) {}

  bool take(const Slice& slice) override {
    const ChromeEvent& event = slice.event;
    if (event.category == "Node" && event.name.ends_with(kNodeSuffix)) {
      take_node(slice);
    } else if (event.category == "Kernel" &&
               !(event.argument("grid_x").empty() && event.argument("parent_name").empty())) {
      take_gpu_work(slice);
    } else if (event.category == "Session" && (event.name.starts_with("model_loading_") ||
                                               event.name == "session_initialization")) {
      Range range = slice.on_its_thread(*out_);
      range.name = out_->name("load");
      out_->add_phase({range});
    } else if (!(event.category == "Node" &&
                 (event.name.ends_with("_fence_before") || event.name.ends_with("_fence_after")))) {
      return false;
    }
    has_slices_ = true;
    return true;
  }

  void finish(const ChromeFile&) override {
    if (!has_slices_) return;
    out_->set_source("ONNX Runtime");
    // Loop, If and BeamSearch hold the nodes of their subgraphs.
    for (const Nesting::Item& node : Nesting(std::move(nodes_)).flattened()) {
      const auto kernel = static_cast<trace::KernelId>(node.tag);
      if (has_gpu_kernels_ && queueing_nodes_.contains(kernel)) continue;
      out_->add_work({Work::Kind::kKernel, kernel, node.range});
    }
    if (!has_gpu_kernels_ && !queueing_nodes_.empty()) {
      out_->note(
          "The times of nodes on a GPU's provider are those of queueing their work. The GPU's own "
          "times need a build of ONNX Runtime with GPU profiling.");
    }
  }

 private:
  // Reads a list such as [{"float":[1,576]},{"int64":[]}].
  std::vector<trace::Tensor> tensors_in(std::string_view list) {
    std::vector<trace::Tensor> tensors;
    list = within_name_limit(list);
    const auto take_until = [&](char end) {
      const std::string_view part = list.substr(0, list.find(end));
      list.remove_prefix(std::min(part.size() + 1, list.size()));
      return part;
    };
    for (take_until('"'); !list.empty(); take_until('"')) {
      trace::Tensor& tensor = tensors.emplace_back(trace::Tensor{out_->name(take_until('"'))});
      tensor.dims = numbers_in(take_until(']'));
      std::reverse(tensor.dims.begin(), tensor.dims.end());
    }
    return tensors;
  }

  void take_node(const Slice& slice) {
    const ChromeEvent& event = slice.event;
    const std::string_view node = event.name.substr(0, event.name.size() - kNodeSuffix.size());
    std::string_view provider = event.argument("provider");
    if (provider.ends_with(kProviderSuffix)) provider.remove_suffix(kProviderSuffix.size());
    trace::Kernel kernel{.name = out_->name(node),
                         .op = out_->name(event.argument("op_name")),
                         .layer = abi::layer_in(node),
                         .device = out_->name("CPU"),
                         .backend = out_->name(provider.empty() ? "CPU" : provider),
                         .inputs = tensors_in(event.argument("input_type_shape"))};
    const std::vector<trace::Tensor> outputs = tensors_in(event.argument("output_type_shape"));
    if (!outputs.empty()) kernel.output = outputs[0];
    const trace::KernelId id = out_->kernel(kernel);
    if (queues_work(provider)) queueing_nodes_.insert(id);
    nodes_.push_back({slice.on_its_thread(*out_), static_cast<std::uint32_t>(id)});
  }

  void take_gpu_work(const Slice& slice) {
    const ChromeEvent& event = slice.event;
    const trace::StringId gpu = out_->name("GPU");
    const Range range{out_->queue(gpu, out_->name(event.argument("stream"))),
                      out_->name(event.name), slice.begin, slice.duration};
    if (event.name.starts_with("Memcpy") || event.name.starts_with("hipMem")) {
      return out_->add_work({.kind = Work::Kind::kCopy, .range = range});
    }
    std::string_view node = event.argument("parent_name");
    if (node.ends_with(kNodeSuffix)) node.remove_suffix(kNodeSuffix.size());
    const trace::KernelId kernel = out_->kernel({.name = range.name,
                                                 .op = out_->name(event.argument("op_name")),
                                                 .layer = abi::layer_in(node),
                                                 .device = gpu,
                                                 .backend = gpu,
                                                 .node = out_->name(node)});
    out_->add_work({Work::Kind::kKernel, kernel, range});
    has_gpu_kernels_ = true;
  }

  Conversion* out_;
  bool has_slices_ = false;
  bool has_gpu_kernels_ = false;
  std::vector<Nesting::Item> nodes_;
  std::set<trace::KernelId> queueing_nodes_;
};

}  // namespace

std::unique_ptr<Dialect> make_onnx_runtime(Conversion& conversion) {
  return std::make_unique<OnnxRuntime>(conversion);
}

}  // namespace lmprof::import
