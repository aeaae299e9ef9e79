// Reads the CPU plugin's ITT ranges, finds the inference that each belongs to, and writes its ops.
#include "probe/engines/openvino/node_runs.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "probe/engines/openvino/node_classes.h"
#include "probe/markers/annotations.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/atomics.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::openvino {
namespace {

namespace itt = markers::itt;

constinit std::atomic<itt::Domain*> node_domain = nullptr;
constinit std::atomic<itt::Domain*> kind_domain = nullptr;
constinit StaticName cpu{"CPU"};

struct RequestOwner {
  const void* request;
  NodeRuns* runs;
};
constinit PointerTable<RequestOwner, 2048> owners;

struct ThreadRanges {
  NodeRuns* runs;
  std::uint32_t nested;  // inferences that it is inside
  bool awaits_request;   // which the inference that it has begun is for
};
thread_local constinit ThreadRanges thread_ranges{};

// The plugin opens its ranges only while some inference wants them.
void count_timed(int change, bool needs_kinds) {
  static constinit std::atomic_flag counts_lock;
  static constinit int timed = 0;
  static constinit int with_kinds = 0;
  const SpinLock lock(counts_lock);
  timed += change;
  with_kinds += needs_kinds ? change : 0;
  itt::switch_domain(node_domain, timed > 0);
  itt::switch_domain(kind_domain, with_kinds > 0);
}

// Puts the batch's lengths in place of the dynamic ones. Axes are stored from the innermost.
abi::OperandInfo with_lengths(abi::OperandInfo operand, std::uint32_t outer, std::uint32_t inner) {
  for (std::uint32_t axis = operand.rank; axis-- > 0;) {
    if (operand.dims[axis] == kDynamic) operand.dims[axis] = std::exchange(outer, inner);
  }
  return operand;
}

// Attention gets one more input, with the KV cache's type and the number of sequences.
std::uint64_t describe(const Node& node, const Lengths& lengths, Id phase) {
  std::array<abi::OperandInfo, Node::kMaxInputs + 2> operands;
  std::size_t count = 0;
  if (node.has_shapes && (!node.makes_logits || lengths.logits > 0)) {
    const std::uint32_t outer =
        !node.makes_logits || lengths.inner > 1 ? lengths.outer : lengths.logits;
    const std::uint32_t inner = node.makes_logits ? lengths.logits / outer : lengths.inner;
    for (; count < node.inputs; ++count)
      operands[count] = with_lengths(node.operands[count], outer, inner);
    if (node.kind == Node::Kind::kAttention && lengths.cache_type != 0)
      operands[count++] = {lengths.cache_type, 1, {lengths.sequences}};
    operands[count++] = with_lengths(node.output, outer, inner);
  }
  return markers::describe_in_generation({.name = node.label,
                                          .op = node.op,
                                          .node = node.module,
                                          .backend = cpu.id(),
                                          .layer = node.layer,
                                          .inputs = {operands.data(), count},
                                          .ends_with_output = count > 0},
                                         phase);
}

std::uint64_t describe_preparation(const Node& node, Id phase) {
  return markers::describe_once({.name = node.preparation_label,
                                 .op = node.preparation_op,
                                 .node = node.module,
                                 .backend = cpu.id(),
                                 .layer = node.layer},
                                phase);
}

// For a node that is in no known graph. `kind` is null, or such as "FullyConnected::execute".
std::uint64_t describe_by_ranges(const char* name, const char* kind, Id phase) {
  const NameId op =
      kind != nullptr
          ? intern({kind, std::min(std::string_view(kind).find(':'), std::strlen(kind))})
          : 0;
  return markers::describe_once({.name = intern(name), .op = op, .backend = cpu.id()}, phase);
}

}  // namespace

struct Ranges {
  static void begin_inference(const char*) {
    if (thread_ranges.nested++ == 0) thread_ranges.awaits_request = true;
  }

  // The program may be running other models too, such as its tokenizer or one for embeddings.
  [[gnu::noinline]] static void take_inference(const void* request) {
    thread_ranges.awaits_request = false;
    const RequestOwner* owner = owners.find(request);
    NodeRuns* runs = owner != nullptr ? owner->runs : nullptr;
    if (runs != nullptr && runs->times_nodes_ && !runs->is_taken_.exchange(true))
      thread_ranges.runs = runs;
  }

  static void end_inference() {
    ThreadRanges& thread = thread_ranges;
    if (thread.nested == 0 || --thread.nested > 0) return;
    if (NodeRuns* runs = std::exchange(thread, {}).runs) runs->is_taken_ = false;
  }

  // Such a range lies around each node's own.
  static void begin_kind(const char* name) {
    NodeRuns* runs = thread_ranges.runs;
    if (runs != nullptr && runs->depth_ == 0 && runs->count_ < runs->room_)
      runs->runs_[runs->count_].kind = name;
  }

  // The plugin prepares several nodes and then runs them, so a preparation lasts until the next
  // thing begins. With more threads it may do all their shapes first, leave their kernels to
  // another thread, and wait for that.
  [[gnu::hot]] static void begin_stage(const void* object, Stage stage) {
    NodeRuns* runs = thread_ranges.runs;
    if (runs == nullptr || runs->depth_ > 0 || runs->needs_kinds_) return;
    const bool may_hold_wait = stage == Stage::kShapes;
    if (NodeRuns::Run* open = runs->open_preparation(); open != nullptr) {
      runs->prepares_alone_ |= !open->may_hold_wait && stage == Stage::kShapes;
      open->may_hold_wait = open->source == object && may_hold_wait;
      if (open->source == object) return;
    }
    if (NodeRuns::Run* run = begin_run(*runs, object, true)) {
      run->may_hold_wait = may_hold_wait;
      ++runs->count_;
    }
  }

  // Null if there is no room.
  static NodeRuns::Run* begin_run(NodeRuns& runs, const void* source, bool prepares) {
    const Ticks time = now();
    if (NodeRuns::Run* open = runs.open_preparation()) open->end = time;
    if (runs.count_ == runs.room_) return nullptr;
    NodeRuns::Run& run = runs.runs_[runs.count_];
    run.source = source;
    run.begin = time;
    run.end = 0;
    run.prepares = prepares;
    return &run;
  }

  // A node with a graph of its own, such as If, counts as one.
  [[gnu::hot]] static void begin_node(const char* name) {
    NodeRuns* runs = thread_ranges.runs;
    if (runs != nullptr && runs->depth_++ == 0) begin_run(*runs, name, false);
  }

  [[gnu::hot]] static void end_node() {
    NodeRuns* runs = thread_ranges.runs;
    if (runs == nullptr || runs->depth_ == 0 || --runs->depth_ > 0) return;
    if (runs->count_ < runs->room_) {
      runs->runs_[runs->count_++].end = now();
    } else {
      ++runs->lost_;
    }
  }
};

void take_over_ranges() {
  static constexpr itt::TaskReader kInferences{Ranges::begin_inference, Ranges::end_inference};
  static constexpr itt::TaskReader kNodes{Ranges::begin_node, Ranges::end_node};
  static constexpr itt::TaskReader kKinds{Ranges::begin_kind, [] {}};
  static constexpr itt::TaskReader kIgnored{[](const char*) {}, [] {}};
  if (node_domain.load() != nullptr) return;
  // These repeat what the nodes say, at several ranges a node.
  for (const char* name :
       {"ov::phases::inference", "dnnl::primitive::create", "dnnl::primitive::execute", "tbb"})
    itt::switch_domain(itt::divert_domain(name, kIgnored), false);
  itt::divert_domain("ov::phases::cpu::inference", kInferences);
  kind_domain = itt::divert_domain("ov::op::cpu::exec", kKinds);
  itt::switch_domain(kind_domain, false);
  node_domain = itt::divert_domain("ov::op::cpu::details", kNodes);
  itt::switch_domain(node_domain, false);
}

[[gnu::hot]] void see_request(const void* request) {
  if (thread_ranges.awaits_request) Ranges::take_inference(request);
}

void disown(const void* request) { owners.erase(request); }

void NodeRuns::prepare(const Graph& graph) {
  constexpr std::size_t kRoomWithoutGraph = 1 << 14;
  needs_kinds_ = graph.nodes().empty();
  const std::size_t room = needs_kinds_ ? kRoomWithoutGraph : 4 * graph.nodes().size();
  if (!needs_kinds_) watch_preparations(Ranges::begin_stage);
  runs_ = static_cast<Run*>(std::calloc(room, sizeof(Run)));
  room_ = runs_ != nullptr ? room : 0;
}

void NodeRuns::own(const void* request) {
  RequestOwner* owner = room_ > 0 ? owners.find_or_add(request) : nullptr;
  if (owner != nullptr) *owner = {request, this};
}

void NodeRuns::free() {
  owners.for_each([&](const RequestOwner& owner) {
    if (owner.runs == this) disown(owner.request);
  });
  std::free(std::exchange(runs_, nullptr));
  room_ = 0;
}

void NodeRuns::begin(bool times_nodes) {
  count_ = lost_ = depth_ = 0;
  times_nodes_ = times_nodes;
  if (times_nodes) count_timed(1, needs_kinds_);
}

void NodeRuns::end() {
  if (times_nodes_.exchange(false)) count_timed(-1, needs_kinds_);
}

NodeRuns::Run* NodeRuns::open_preparation() const {
  return count_ > 0 && runs_[count_ - 1].end == 0 ? &runs_[count_ - 1] : nullptr;
}

bool NodeRuns::has_named_nodes() const {
  std::size_t executed = 0;
  const void* first = nullptr;
  for (const Run& run : std::span(runs_, count_)) {
    if (run.prepares) continue;
    if (executed++ == 0) first = run.source;
    if (run.source != first) return true;
  }
  return executed == 1;
}

bool NodeRuns::is_op(const Run& run) const {
  if (!run.prepares) return run.source != nullptr;
  return run.node != nullptr && run.node->preparation_op != 0 && run.end != 0 &&
         (prepares_alone_ || !run.may_hold_wait);
}

Ticks NodeRuns::write_ops(const Graph& graph, const Lengths& lengths, Id phase) {
  if (lost_ > 0) count_lost_kernels(lost_);
  Ticks total = 0;
  for (Run& run : std::span(runs_, count_)) {
    const auto* name = static_cast<const char*>(run.source);
    if (std::exchange(run.last_source, run.source) != run.source && run.source != nullptr)
      run.node = run.prepares ? node_of(run.source, graph) : graph.find(name);
    if (!is_op(run)) continue;
    const std::uint64_t identity =
        run.prepares          ? describe_preparation(*run.node, phase)
        : run.node != nullptr ? describe(*run.node, lengths, phase)
                              : describe_by_ranges(name, std::exchange(run.kind, nullptr), phase);
    if (identity == 0) continue;
    emit(abi::Priority::kKernel, now(),
         abi::LateOpRecord{{run.begin, 0, identity, phase}, run.end});
    total += run.end - run.begin;
  }
  return total;
}

void NodeRuns::write_gaps(Ticks begin, Ticks end, Id phase) const {
  static constinit StaticName inputs{"taking the inputs"};
  static constinit StaticName shapes{"shape updates"};
  static constinit StaticName outputs{"handing over the outputs"};
  const Ticks shortest = session().ticks_per_ms / 1000;
  const auto write = [&](StaticName& name, Ticks from, Ticks to) {
    if (to > from + shortest)
      emit(abi::Priority::kKernel, now(),
           abi::SpanRecord{from, to, phase, name.id(), abi::SpanKind::kStep});
  };
  const std::span runs(runs_, count_);
  // Where preparations can't be seen, any gap may hold them.
  const bool sees_preparations = std::ranges::any_of(runs, &Run::prepares);
  if (sees_preparations) write(inputs, begin, runs.front().begin);
  for (const Run& run : runs) {
    if (!sees_preparations) write(shapes, begin, run.begin);
    if (run.prepares && !is_op(run)) write(shapes, run.begin, run.end);
    begin = std::max(run.begin, run.end);
  }
  write(outputs, begin, end);
}

}  // namespace lmprof::probe::openvino
