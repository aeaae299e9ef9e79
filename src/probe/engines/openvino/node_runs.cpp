// Reads the CPU plugin's ITT ranges, finds the inference that each belongs to, and writes its ops.
#include "probe/engines/openvino/node_runs.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "probe/markers/annotations.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/atomics.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::openvino {
namespace {

namespace itt = markers::itt;

constinit std::atomic<itt::Domain*> node_domain = nullptr;
constinit std::atomic<itt::Domain*> kind_domain = nullptr;
constinit StaticName cpu{"CPU"};

// Asynchronous inferences that no thread has begun yet.
constinit std::atomic_flag unclaimed_lock;
constinit std::array<NodeRuns*, 64> unclaimed{};

struct ThreadRanges {
  NodeRuns* runs;
  std::uint32_t nested;  // inferences that it is inside
  bool is_programs;
  bool awaits_name;  // of its inference's first node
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

void leave_for_a_thread(NodeRuns* runs) {
  const SpinLock lock(unclaimed_lock);
  if (auto* free = std::ranges::find(unclaimed, nullptr); free != unclaimed.end()) *free = runs;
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
  return markers::describe_once({.name = node.label,
                                 .op = node.op,
                                 .node = node.module,
                                 .backend = cpu.id(),
                                 .layer = node.layer,
                                 .inputs = {operands.data(), count},
                                 .ends_with_output = count > 0},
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
  // Nothing in a range tells which request it is for. So a thread takes an inference only if it
  // fits, and no other one that is waiting for a thread does. The caller holds the lock.
  template <class Fits>
  static void claim(Fits fits) {
    const auto may_be_its = [&](const NodeRuns* runs) {
      return runs != nullptr && (runs->graph_ == nullptr || fits(*runs));
    };
    const bool is_clear = std::ranges::count_if(unclaimed, may_be_its) == 1;
    for (NodeRuns*& waiting : unclaimed) {
      if (!may_be_its(waiting)) continue;
      waiting->is_in_doubt_ |= !is_clear;
      if (waiting->is_in_doubt_) continue;
      ++waiting->holders_;
      waiting->thread_ = &thread_ranges;
      thread_ranges.runs = std::exchange(waiting, nullptr);
    }
  }

  // The program may be running other models too, such as one for embeddings.
  static void begin_inference(const char*) {
    ThreadRanges& thread = thread_ranges;
    if (thread.nested++ > 0 || thread.is_programs) return;
    const SpinLock lock(unclaimed_lock);
    thread.awaits_name = std::ranges::any_of(unclaimed, [](const NodeRuns* runs) {
      return runs != nullptr && runs->graph_ != nullptr && runs->times_nodes_;
    });
    if (!thread.awaits_name) claim([&](const NodeRuns& runs) { return runs.thread_ == &thread; });
  }

  [[gnu::noinline]] static void claim_by_node(const char* name) {
    thread_ranges.awaits_name = false;
    const SpinLock lock(unclaimed_lock);
    if (name != nullptr)
      claim([&](const NodeRuns& runs) { return runs.graph_->find(name) != nullptr; });
  }

  static void end_inference() {
    ThreadRanges& thread = thread_ranges;
    if (thread.nested == 0 || --thread.nested > 0 || thread.is_programs) return;
    thread.awaits_name = false;
    NodeRuns* runs = std::exchange(thread.runs, nullptr);
    if (runs == nullptr) return;
    if (runs->is_split_) {
      leave_for_a_thread(runs);
    } else {
      runs->finished_.store(now(), std::memory_order_release);
    }
    --runs->holders_;
  }

  // Such a range lies around each node's own.
  static void begin_kind(const char* name) {
    NodeRuns* runs = thread_ranges.runs;
    if (runs != nullptr && runs->depth_ == 0 && runs->count_ < runs->room_)
      runs->runs_[runs->count_].kind = name;
  }

  // A node with a graph of its own, such as If, counts as one.
  [[gnu::hot]] static void begin_node(const char* name) {
    if (thread_ranges.awaits_name) claim_by_node(name);
    NodeRuns* runs = thread_ranges.runs;
    if (runs == nullptr || !runs->times_nodes_ || runs->depth_++ > 0 || runs->count_ == runs->room_)
      return;
    runs->runs_[runs->count_].name = name;
    runs->runs_[runs->count_].begin = now();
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

void mark_programs_thread() { thread_ranges.is_programs = true; }

void NodeRuns::prepare(const Graph& graph) {
  constexpr std::size_t kRoomWithoutGraph = 1 << 14;
  needs_kinds_ = graph.nodes().empty();
  const std::size_t room = needs_kinds_ ? kRoomWithoutGraph : 2 * graph.nodes().size();
  runs_ = static_cast<Run*>(std::calloc(room, sizeof(Run)));
  room_ = runs_ != nullptr ? room : 0;
}

void NodeRuns::free() {
  std::free(std::exchange(runs_, nullptr));
  room_ = 0;
}

void NodeRuns::begin(bool times_nodes, bool is_async, bool is_split) {
  count_ = lost_ = depth_ = 0;
  times_nodes_ = times_nodes;
  is_split_ = is_split;
  is_in_doubt_ = false;
  finished_.store(0, std::memory_order_relaxed);
  if (times_nodes) count_timed(1, needs_kinds_);
  if (is_async) return leave_for_a_thread(this);
  thread_ranges.runs = this;
}

void NodeRuns::end() {
  if (times_nodes_) count_timed(-1, needs_kinds_);
  if (thread_ranges.runs == this) {
    thread_ranges.runs = nullptr;
  } else {
    const SpinLock lock(unclaimed_lock);
    std::ranges::replace(unclaimed, this, nullptr);
  }
}

Ticks NodeRuns::write_ops(const Graph& graph, const Lengths& lengths, Id phase) {
  if (lost_ > 0) count_lost_kernels(lost_);
  Ticks total = 0;
  for (Run& run : std::span(runs_, count_)) {
    if (run.name == nullptr) continue;
    if (std::exchange(run.last_name, run.name) != run.name) run.node = graph.find(run.name);
    const std::uint64_t identity =
        run.node != nullptr ? describe(*run.node, lengths, phase)
                            : describe_by_ranges(run.name, std::exchange(run.kind, nullptr), phase);
    if (identity == 0) continue;
    emit(abi::Priority::kKernel, now(),
         abi::LateOpRecord{{run.begin, 0, identity, phase}, run.end});
    total += run.end - run.begin;
  }
  if (graph_ == nullptr && !is_split_ && count_ > 0 && runs_[0].node != nullptr) graph_ = &graph;
  return total;
}

void NodeRuns::write_gaps(Ticks begin, Id phase) const {
  static constinit StaticName name{"shape updates"};
  const Ticks shortest = session().ticks_per_ms / 1000;
  for (const Run& run : std::span(runs_, count_)) {
    if (run.begin > begin + shortest)
      emit(abi::Priority::kKernel, now(),
           abi::SpanRecord{begin, run.begin, phase, name.id(), abi::SpanKind::kStep});
    begin = run.end;
  }
}

}  // namespace lmprof::probe::openvino
