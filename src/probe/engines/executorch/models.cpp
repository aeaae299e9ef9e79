// Finds a method's inputs, settings and memory in its plan, and writes them as a segment's facts.
#include "probe/engines/executorch/models.h"

#include <algorithm>
#include <utility>

#include "facts/facts.h"
#include "probe/engines/executorch/engine.h"
#include "probe/engines/executorch/loading.h"
#include "probe/engines/ggml/packages.h"
#include "probe/hooks/module.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::executorch {
namespace {

constinit PointerTable<KnownMethod, 512> methods;

struct MemoryTotal {
  StaticName use;
  std::int64_t KnownMethod::*bytes;
};
constinit std::array<MemoryTotal, 2> memory_totals{
    {{StaticName("KV cache"), &KnownMethod::cache_bytes},
     {StaticName("compute buffers"), &KnownMethod::other_bytes}}};

bool is_current(const KnownMethod& known) { return known.recording == own_recording(); }

// Call it before and after a change, so that a chart shows a step and not a slope.
void write_memory() {
  for (MemoryTotal& total : memory_totals) {
    std::int64_t bytes = 0;
    methods.for_each(
        [&](KnownMethod& known) { bytes += is_current(known) ? known.*total.bytes : 0; });
    const Ticks time = now();
    emit(abi::Priority::kPhase, time,
         abi::CounterRecord{time, static_cast<double>(bytes), total.use.id(), intern("B"),
                            intern("CPU")});
  }
}

bool is_on_host(Table plan, std::int32_t value) {
  return tensor_in_plan(plan, value).table(fields::kExtra).number<std::int8_t>(fields::kDevice) ==
         0;
}

void find_inputs(KnownMethod& known, Table plan) {
  const std::span inputs = plan.list<std::int32_t>(fields::kInputs);
  const std::span outputs = plan.list<std::int32_t>(fields::kOutputs);
  const auto holds_indices = [&](std::size_t place, std::ptrdiff_t rank) {
    const Tensor* tensor = place < inputs.size() ? known.values.tensor(inputs[place]) : nullptr;
    return tensor != nullptr && tensor->holds_indices() && tensor->rank == rank &&
           is_on_host(plan, inputs[place]);
  };
  const bool gives_floats = std::ranges::any_of(outputs, [&](std::int32_t output) {
    const Tensor* tensor = known.values.tensor(output);
    return tensor != nullptr && tensor->holds_floats();
  });
  if (!holds_indices(0, 2) || !gives_floats) return;
  known.tokens = inputs[0];
  if (holds_indices(1, 1)) known.position = inputs[1];
  const std::span largest = tensor_in_plan(plan, *known.tokens).list<std::int32_t>(fields::kSizes);
  known.takes_one_token = largest.size() == 2 && largest[1] == 1;
}

// The exporter's own attention takes the keys and values as [rows, positions, heads, width].
void describe_cache(KnownMethod& known, Table plan) {
  const Table chain = plan.item(fields::kChains, 0);
  const auto count = static_cast<std::int64_t>(chain.count(fields::kInstructions));
  std::int64_t cache_bytes = 0;
  std::int64_t layers = 0;
  std::int32_t positions = 0;
  const Tensor* keys = nullptr;
  const Tensor* values = nullptr;
  for (std::int64_t index = 0; index < count; ++index) {
    const Table planned = chain.item(fields::kInstructions, index);
    if (planned.number<std::uint8_t>(fields::kKind) != kKernelCall) continue;
    const Table call = planned.table(fields::kContent);
    const std::string_view name =
        plan.item(fields::kOperators, call.number<std::int32_t>(fields::kCallee))
            .text(fields::kCalleeName);
    const std::span arguments = call.list<std::int32_t>(fields::kArguments);
    if (!name.starts_with("llama::custom_") || !name.ends_with("sdpa") || arguments.size() < 3)
      continue;
    keys = known.values.tensor(arguments[1]);
    values = known.values.tensor(arguments[2]);
    if (keys == nullptr || values == nullptr || keys->rank != 4) return;
    cache_bytes += static_cast<std::int64_t>(keys->bytes() + values->bytes());
    positions = std::max(positions, keys->sizes[1]);
    ++layers;
  }
  if (layers == 0 || !known.position) return;
  set_property(known.context, facts::kContextSize, std::int64_t{positions});
  set_property(known.context, facts::kKeyCacheType, text_of(keys->operand().type));
  set_property(known.context, facts::kValueCacheType, text_of(values->operand().type));
  std::int64_t planned_bytes = 0;
  for (const std::int64_t& bytes : plan.list<std::int64_t>(fields::kBufferSizes))
    planned_bytes += read_at<std::int64_t>(&bytes);
  if (planned_bytes < cache_bytes) return;
  write_memory();
  known.cache_bytes = cache_bytes;
  known.other_bytes = planned_bytes - cache_bytes;
  write_memory();
}

// XNNPACK has been given the pool by now, so asking for it makes no threads.
void describe_threads(Id context) {
  constexpr const char* kGetPool = "_ZN10executorch9extension10threadpool14get_threadpoolEv";
  constexpr const char* kCount =
      "_ZNK10executorch9extension10threadpool10ThreadPool16get_thread_countEv";
  const Module library = module_containing(find_anywhere(kGetPool));
  void* (*get_pool)() = nullptr;
  std::size_t (*count_threads)(void*) = nullptr;
  if (!bind(library, kGetPool, get_pool) || !bind(library, kCount, count_threads)) return;
  void* pool = get_pool();
  if (pool == nullptr) return;
  const auto threads = static_cast<std::int64_t>(count_threads(pool));
  set_property(context, facts::kThreads, threads);
  set_property(context, facts::kBatchThreads, threads);
}

void describe_method(KnownMethod& known, Table plan) {
  for (std::size_t index = 0; index < plan.count(fields::kDelegates); ++index) {
    const Table delegate = plan.item(fields::kDelegates, static_cast<std::int64_t>(index));
    if (delegate.text(fields::kCalleeName) != "XnnpackBackend") continue;
    describe_threads(known.context);
    break;
  }
  find_inputs(known, plan);
  if (!known.tokens) return;
  describe_cache(known, plan);
  const std::span largest = tensor_in_plan(plan, *known.tokens).list<std::int32_t>(fields::kSizes);
  if (!known.takes_one_token && largest.size() == 2)
    set_property(known.context, facts::kBatchSize, std::int64_t{largest[1]});
}

Id describe_program(const void* program) {
  const Id context = new_id();
  set_property(context, facts::kEngine, "ExecuTorch");
  // Up to release 1.4, the wheel had the runtime in its Python module, one folder deeper.
  const char* library = module_containing(find_anywhere(kExecute)).path();
  for (const int depth : {2, 3}) {
    const ggml::Package wheel{
        {depth, ggml::kPip.records, ggml::kPip.list}, "executorch-", "executorch"};
    set_property(context, facts::kPackage, ggml::find_package(library, wheel).data());
  }
  const ProgramFile file = file_of(program);
  set_property(context, facts::kModelFile, text_of(file.name));
  if (file.bytes > 0) set_property(context, facts::kModelBytes, file.bytes);
  return context;
}

// A program outlives its methods, so no other can have its address while one of them is known.
Id context_of(const void* program) {
  Id context = 0;
  methods.for_each([&](const KnownMethod& other) {
    if (is_current(other) && other.context != 0 && other.as_seen.program == program)
      context = other.context;
  });
  return context != 0 ? context : describe_program(program);
}

void forget(KnownMethod& known) {
  const bool holds_memory = known.cache_bytes > 0 && is_current(known) && level() != Level::kOff;
  if (holds_memory) write_memory();
  known.instructions.release();
  known = {};
  if (holds_memory) write_memory();
}

void on_destroy(Call&, const void* method) {
  KnownMethod* known = methods.find(method);
  if (known == nullptr) return;
  const KeepErrno keep_errno;
  forget(*known);
  methods.erase(method);
}

constexpr std::array kModelTable =
    each_optional(std::array{hook<on_destroy>("_ZN10executorch7runtime6MethodD1Ev")});

}  // namespace

constinit const HookTable kModelHooks = kModelTable;

KnownMethod* know(const Method& method) {
  KnownMethod* known = methods.find_or_add(&method);
  if (known == nullptr) return nullptr;
  if (known->is_described && is_current(*known) &&
      (!known->values ||
       (known->as_seen.plan == method.plan && known->as_seen.values == method.values)))
    return known;
  const KeepErrno keep_errno;
  forget(*known);
  known->is_described = true;
  known->recording = own_recording();
  known->as_seen = read_at<Method>(&method);
  known->values = Values::of(known->as_seen);
  if (!known->values) {
    known->as_seen = {};
    known->context = context_of(nullptr);
    return known;
  }
  const Table plan(method.plan);
  if (plan.item(fields::kChains, 0).count(fields::kInstructions) == 0) return known;
  known->context = context_of(method.program);
  describe_method(*known, plan);
  return known;
}

}  // namespace lmprof::probe::executorch
