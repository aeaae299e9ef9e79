// XNNPACK's public calls give its operators' names, and their times cut to whole microseconds. The
// rest is in its private structs, which are read only if they agree with those calls.
#include "probe/engines/executorch/xnnpack.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <numeric>
#include <span>
#include <string_view>

#include "probe/engines/executorch/plan.h"
#include "probe/engines/executorch/static_build.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::executorch {
namespace {

enum Question { kCount, kNames, kTimes };

constexpr std::size_t kMaxRank = 6;
constexpr std::uint32_t kNoValue = ~0U;

struct XnnValue {
  std::array<const void*, 3> data;
  std::size_t rank;
  std::array<std::size_t, kMaxRank> dims;
  std::size_t bytes;
  std::array<std::size_t, 4> quantisation;
  std::size_t block_size;
  std::size_t more_quantisation;
  std::uint32_t id;
  std::uint32_t kind;
  std::uint32_t type;
  std::uint32_t allocation;
  std::array<std::uint32_t, 2> rest;
};

// A node runs up to five operators in turn, and none if it was fused into another.
struct XnnNode {
  std::uint32_t type;
  std::uint32_t id;
  std::array<const void*, 5> operators;
  std::array<const void*, 2> functions;
  std::array<std::size_t, 12> parameters;
  std::uint32_t input_count;
  std::array<std::uint32_t, 5> inputs;
  std::uint32_t output_count;
  std::array<std::uint32_t, 4> outputs;
  const timespec* ends;  // one for each operator
  std::array<std::size_t, 3> rest;
};

struct XnnGraph {
  std::array<std::uint32_t, 2> header;
  const XnnNode* nodes;
  std::size_t node_count;
  const XnnValue* values;
  std::size_t value_count;
  std::array<const void*, 3> shared;
  bool is_profiled;
  timespec start;
};

// The arguments that a multiplication hands to its micro-kernel.
struct GemmArguments {
  std::array<std::size_t, 8> inputs;
  std::size_t row_bytes;   // of the output
  std::size_t tile_bytes;  // of one row of the micro-kernel's output
  std::array<std::size_t, 3> unused;
  std::uint32_t log2_element_bytes;
  std::array<std::size_t, 3 * kMaxRank> batches;
  std::size_t tile_rows;
  std::size_t tile_depth;
  std::array<std::size_t, 4> more;
  const void* micro_kernel;
};

// In the order of xnn_datatype.
constinit std::array<StaticName, 21> type_names{
    StaticName("other"),  StaticName("f32"),    StaticName("f16"),    StaticName("qint8"),
    StaticName("quint8"), StaticName("qint32"), StaticName("qcint8"), StaticName("qcint32"),
    StaticName("qcint4"), StaticName("qdint8"), StaticName("qpint8"), StaticName("i32"),
    StaticName("qbint4"), StaticName("pf32"),   StaticName("bf16"),   StaticName("qduint8"),
    StaticName("pf16"),   StaticName("pqint8"), StaticName("qcint2"), StaticName("qint4"),
    StaticName("qint2")};
constexpr std::uint32_t kBlockwiseType = 12;

// The place in an operator of its pointer to GemmArguments, in words. 0 until one has been found.
constinit std::atomic<std::size_t> arguments_place = 0;

abi::OperandInfo operand_of(const XnnValue& value) {
  abi::OperandInfo info{type_names[value.type < type_names.size() ? value.type : 0].id(), 0, {}};
  const std::size_t rank = std::min(value.rank, kMaxRank);
  for (; info.rank < rank; ++info.rank)
    info.dims[info.rank] = static_cast<std::uint32_t>(value.dims[rank - 1 - info.rank]);
  const auto block = static_cast<std::uint32_t>(value.block_size);
  if (value.type == kBlockwiseType && rank == 2 && block > 0 && info.dims[0] % block == 0)
    return {info.type, 3, {block, info.dims[0] / block, info.dims[1]}};
  return info;
}

bool is_value(const XnnGraph& graph, std::uint32_t id) {
  return id < graph.value_count && graph.values[id].id == id && graph.values[id].rank <= kMaxRank;
}

bool is_plausible(const XnnGraph& graph, const XnnNode& node) {
  if (node.input_count > node.inputs.size() || node.output_count == 0 ||
      node.output_count > node.outputs.size() || !can_read(node.ends, sizeof(timespec) * 5))
    return false;
  // A split may leave an output unused.
  const auto is_known = [&](std::uint32_t id) { return id == kNoValue || is_value(graph, id); };
  return std::all_of(node.inputs.begin(), node.inputs.begin() + node.input_count, is_known) &&
         std::all_of(node.outputs.begin(), node.outputs.begin() + node.output_count, is_known);
}

// The runtime's public call must give each of its inputs and outputs the shape that its struct has.
bool has_stated_shapes(void* runtime, const XnnGraph& graph, const XnnLibrary& library) {
  if (library.shape_of == nullptr) return false;
  // Any other value would make the call log an error.
  constexpr std::uint32_t kExternal = 3;
  std::size_t checked = 0;
  for (std::uint32_t id = 0; id < graph.value_count; ++id) {
    const XnnValue& value = graph.values[id];
    if (!is_value(graph, id) || value.allocation != kExternal) continue;
    std::size_t rank = 0;
    std::array<std::size_t, 4 * kMaxRank> dims{};
    if (library.shape_of(runtime, id, &rank, dims.data()) != 0 || rank != value.rank ||
        !std::equal(value.dims.begin(), value.dims.begin() + rank, dims.begin()))
      return false;
    ++checked;
  }
  return checked > 0;
}

std::int64_t ns_between(const timespec& begin, const timespec& end) {
  return (end.tv_sec - begin.tv_sec) * 1'000'000'000 + (end.tv_nsec - begin.tv_nsec);
}

bool writes_columns(const GemmArguments& arguments, std::size_t columns, const Module& library) {
  return arguments.log2_element_bytes <= 2 &&
         arguments.row_bytes == columns << arguments.log2_element_bytes &&
         arguments.tile_rows >= 1 && arguments.tile_rows <= 64 && arguments.tile_bytes > 0 &&
         library.contains(arguments.micro_kernel);
}

// An operator's struct is large and changes often, so its pointer to the arguments is searched for.
const GemmArguments* find_arguments(const void* op, std::size_t columns, const Module& library) {
  constexpr std::size_t kMostWords = 256;
  const std::size_t known = arguments_place.load();
  for (std::size_t place = known; place < (known != 0 ? known + 1 : kMostWords); ++place) {
    const auto* arguments = read_at<const GemmArguments*>(static_cast<void* const*>(op) + place);
    if (!writes_columns(read_at<GemmArguments>(arguments), columns, library)) continue;
    arguments_place = place;
    return arguments;
  }
  return nullptr;
}

// Few micro-kernels are exported. The others go by their tile, spelled as in XNNPACK's own names:
// rows x columns, and the depth of one step if that is not 1.
NameId name_micro_kernel(NameId op, const GemmArguments& arguments) {
  if (const char* name = function_in_program(arguments.micro_kernel)) return intern(name);
  Dl_info symbol{};
  if (dladdr(arguments.micro_kernel, &symbol) != 0 && symbol.dli_sname != nullptr &&
      symbol.dli_saddr == arguments.micro_kernel)
    return intern(symbol.dli_sname);
  std::array<char, 24> depth{};
  if (arguments.tile_depth > 1)
    std::snprintf(depth.data(), depth.size(), "c%zu", arguments.tile_depth);
  std::array<char, 192> text{};
  std::snprintf(text.data(), text.size(), "%s %zux%zu%s", text_of(op).data(), arguments.tile_rows,
                arguments.tile_bytes >> arguments.log2_element_bytes, depth.data());
  return intern(text.data());
}

// An operator chooses its micro-kernel anew for each shape.
NameId micro_kernel_of(NameId op, const GemmArguments& arguments, XnnLibrary& library) {
  for (XnnLibrary::MicroKernel& known : library.named) {
    if (known.code == nullptr)
      known = {arguments.micro_kernel, op, name_micro_kernel(op, arguments)};
    if (known.code == arguments.micro_kernel && known.op == op) return known.name;
  }
  return name_micro_kernel(op, arguments);
}

}  // namespace

void XnnLibrary::find(const void* function) {
  if (module.contains(function)) return;
  module = module_containing(function);
  bind(module, "xnn_get_runtime_profiling_info", ask);
  bind(module, "xnn_get_external_value_shape", shape_of);
}

struct XnnRuntime::Known {
  NameId op;
  const XnnNode* node;
  const GemmArguments* arguments;  // null unless it is a multiplication's, and was found
};

void XnnRuntime::close() {
  std::free(known_);
  std::free(times_);
  *this = {};
}

bool XnnRuntime::read_names() {
  std::size_t count = 0;
  std::size_t bytes = 0;
  if (library_->ask(runtime_, kCount, sizeof(count), &count, &bytes) != 0) return false;
  if (count == 0) return true;
  library_->ask(runtime_, kNames, 0, nullptr, &bytes);
  auto* names = static_cast<char*>(std::calloc(bytes + 1, 1));
  known_ = static_cast<Known*>(std::calloc(count, sizeof(Known)));
  times_ = static_cast<std::uint64_t*>(std::calloc(count, sizeof(std::uint64_t)));
  if (names != nullptr && known_ != nullptr && times_ != nullptr &&
      library_->ask(runtime_, kNames, bytes, names, &bytes) == 0) {
    for (std::size_t place = 0; count_ < count && place < bytes; ++count_) {
      const std::string_view name(names + place);
      known_[count_].op = intern(name);
      place += name.size() + 1;
    }
  }
  std::free(names);
  return count_ == count;
}

bool XnnRuntime::find_operators() {
  constexpr std::size_t kMostItems = 1 << 20;
  const auto graph = read_at<XnnGraph>(runtime_);
  if (graph.node_count > kMostItems || graph.value_count > kMostItems ||
      !can_read(graph.nodes, graph.node_count * sizeof(XnnNode)) ||
      !can_read(graph.values, graph.value_count * sizeof(XnnValue)) ||
      !has_stated_shapes(runtime_, graph, *library_))
    return false;
  std::size_t found = 0;
  for (const XnnNode& node : std::span(graph.nodes, graph.node_count)) {
    if (node.operators[0] == nullptr) continue;
    if (found == count_ || !is_plausible(graph, node)) return false;
    Known& known = known_[found++];
    known.node = &node;
    if (!text_of(known.op).ends_with(" GEMM") || node.outputs[0] == kNoValue) continue;
    const XnnValue& output = graph.values[node.outputs[0]];
    if (output.rank > 0)
      known.arguments =
          find_arguments(node.operators[0], output.dims[output.rank - 1], library_->module);
  }
  if (found != count_) return false;
  // The clocks in the structs must give the times that the public call states.
  const std::uint64_t stated_ns = total_ns();
  has_known_layout_ = true;
  const std::uint64_t own_ns = total_ns();
  return own_ns >= stated_ns && own_ns - stated_ns <= 5000 * count_;
}

std::uint64_t XnnRuntime::total_ns() {
  fetch_times();
  return std::accumulate(times_, times_ + count_, std::uint64_t{0});
}

void XnnRuntime::open(void* runtime, XnnLibrary& library) {
  if (runtime == runtime_) return;
  close();
  runtime_ = runtime;
  library_ = &library;
  if (library.ask == nullptr || !read_names()) {
    count_ = 0;
    if (static constinit std::atomic_flag noted; !noted.test_and_set()) {
      note(
          "XNNPACK's profiler is not linked in, or was off when the model was loaded. So each call "
          "to XNNPACK is one op. Build ExecuTorch with EXECUTORCH_ENABLE_EVENT_TRACER.");
    }
    return;
  }
  if (count_ == 0) return;
  has_known_layout_ = find_operators();
  if (static constinit std::atomic_flag noted; !has_known_layout_ && !noted.test_and_set()) {
    note(
        "This release of XNNPACK has a layout that lmprof doesn't know. Its operators have no "
        "shapes or micro-kernels, and their times are cut to whole microseconds.");
  }
}

void XnnRuntime::fetch_times() {
  if (count_ == 0) return;
  if (!has_known_layout_) {
    std::size_t bytes = 0;
    const bool has_times =
        library_->ask(runtime_, kTimes, count_ * sizeof(*times_), times_, &bytes) == 0;
    for (std::uint64_t& time : std::span(times_, count_)) time = has_times ? 1000 * time : 0;
    return;
  }
  timespec before = static_cast<const XnnGraph*>(runtime_)->start;
  for (std::size_t index = 0; index < count_; ++index) {
    const XnnNode& node = *known_[index].node;
    std::size_t last = node.operators.size() - 1;
    while (node.operators[last] == nullptr) --last;
    times_[index] =
        static_cast<std::uint64_t>(std::max<std::int64_t>(0, ns_between(before, node.ends[last])));
    before = node.ends[last];
  }
}

XnnOperator XnnRuntime::read(std::size_t index) const {
  const Known& known = known_[index];
  XnnOperator found{.op = known.op, .name = known.op, .ns = times_[index]};
  if (!has_known_layout_ || known.node->outputs[0] == kNoValue) return found;
  const XnnValue* values = static_cast<const XnnGraph*>(runtime_)->values;
  for (const std::uint32_t id : std::span(known.node->inputs.data(), known.node->input_count)) {
    if (id != kNoValue && found.operand_count + 1 < found.operands.size())
      found.operands[found.operand_count++] = operand_of(values[id]);
  }
  found.operands[found.operand_count++] = operand_of(values[known.node->outputs[0]]);
  if (known.arguments != nullptr)
    found.name = micro_kernel_of(known.op, *known.arguments, *library_);
  return found;
}

}  // namespace lmprof::probe::executorch
