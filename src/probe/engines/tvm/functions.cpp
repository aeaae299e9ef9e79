// Knows TVM's and MLC's functions by name, and wraps them as the program fetches them.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "facts/facts.h"
#include "probe/engines/tvm/engine.h"
#include "probe/engines/tvm/wrappers.h"
#include "probe/hooks/patcher.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::tvm {
namespace {

constinit StaticName cpu_name{"CPU"};

// The Relax virtual machines that were initialised most recently, keyed by their modules.
struct KnownModel {
  std::atomic<const void*> module;
  Model model;
};
constinit std::array<KnownModel, 64> known_models{};
std::atomic<std::size_t> models_seen = 0;

struct ThreadState {
  const Model* initialising;
  const void* lookup_frame;
};
thread_local constinit ThreadState this_thread{};

int on_stage(const Wrapper& wrapper, Arguments arguments, Any* result) {
  Call call{wrapper.stage, __builtin_frame_address(0), wrapper.model, wrapper.name, arguments};
  TokenLoop* loop = TokenLoop::of_this_thread(true);
  if (loop == nullptr || !loop->before(call)) return wrapper.call(arguments, result);
  const int status = wrapper.call(arguments, result);
  loop->after(call, status != 0);
  return status;
}

int on_operator(const Wrapper& wrapper, Arguments arguments, Any* result) {
  if (level() != Level::kKernel) return wrapper.call(arguments, result);
  const Ticks begin = now();
  const int status = wrapper.call(arguments, result);
  const Ticks end = now();
  emit(abi::Priority::kKernel, end,
       abi::KernelRecord{.begin = begin,
                         .end = end,
                         .phase = current_origin().phase,
                         .name = wrapper.name,
                         .device = cpu_name.id(),
                         .backend = cpu_name.id()});
  return status;
}

// 0 for a type that no multiplication is known to take.
NameId type_of(const Tensor& tensor) {
  struct NamedType {
    std::uint8_t code;
    std::uint8_t bits;
    StaticName name;
  };
  static constinit std::array<NamedType, 8> types = {{{2, 32, StaticName{"f32"}},
                                                      {2, 16, StaticName{"f16"}},
                                                      {4, 16, StaticName{"bf16"}},
                                                      {1, 32, StaticName{"u32"}},
                                                      {1, 16, StaticName{"u16"}},
                                                      {1, 8, StaticName{"u8"}},
                                                      {0, 32, StaticName{"i32"}},
                                                      {0, 8, StaticName{"i8"}}}};
  for (NamedType& type : types) {
    if (type.code == tensor.type_code && type.bits == tensor.type_bits && tensor.type_lanes == 1)
      return type.name.id();
  }
  return 0;
}

// The tensors among the arguments, or none unless all of them fit.
std::span<const abi::OperandInfo> read_tensors(Arguments arguments,
                                               std::span<abi::OperandInfo> operands) {
  std::size_t count = 0;
  for (const Any& argument : arguments) {
    const Tensor* tensor = argument.tensor();
    if (tensor == nullptr) continue;
    const auto rank = static_cast<std::uint32_t>(tensor->rank);
    if (count == operands.size() || rank > operands[count].dims.size()) return {};
    abi::OperandInfo& operand = operands[count++] = {.type = type_of(*tensor), .rank = rank};
    for (std::uint32_t axis = 0; axis < rank; ++axis) {
      const std::int64_t length = tensor->shape[rank - 1 - axis];
      if (!std::in_range<std::uint32_t>(length)) return {};
      operand.dims[axis] = static_cast<std::uint32_t>(length);
    }
  }
  return operands.first(count);
}

// Like on_operator, but with the shapes. An operator's last tensor is the one that it writes.
int on_multiplication(const Wrapper& wrapper, Arguments arguments, Any* result) {
  if (level() != Level::kKernel) return wrapper.call(arguments, result);
  const Id phase = current_origin().phase;
  std::array<abi::OperandInfo, 8> operands;
  const std::uint64_t identity =
      markers::describe_once({.name = wrapper.name,
                              .backend = cpu_name.id(),
                              .inputs = read_tensors(arguments, operands),
                              .ends_with_output = true},
                             phase);
  const Ticks begin = now();
  const int status = wrapper.call(arguments, result);
  if (identity != 0)
    emit(abi::Priority::kKernel, now(),
         abi::OpRecord{.begin = begin, .identity = identity, .phase = phase});
  return status;
}

int on_load(const Wrapper& wrapper, Arguments arguments, Any* result) {
  const void* frame = __builtin_frame_address(0);
  if (level() == Level::kOff || current_call(frame) != nullptr)
    return wrapper.call(arguments, result);
  if (TokenLoop* loop = TokenLoop::of_this_thread(false)) loop->close();
  const Id phase = begin_phase({.time = now(), .name = phase_names::load.id()});
  enter_call({frame, phase, abi::PhaseDetail::kHostOnly});
  const int status = wrapper.call(arguments, result);
  leave_call();
  end_phase({.time = now(), .phase = phase, .calls = 1, .failed = status != 0});
  return status;
}

// Wraps vm_initialization. Its first argument is the type of the device that the model runs on. It
// fetches every operator, so the functions that are fetched meanwhile are wrapped as operators.
int on_initialise(const Wrapper& wrapper, Arguments arguments, Any* result) {
  const Model model{new_id(),
                    static_cast<std::int32_t>(arguments.empty() ? 0 : arguments[0].integer(0))};
  for (KnownModel& known : known_models) {
    const void* same = wrapper.module;
    known.module.compare_exchange_strong(same, nullptr);
  }
  KnownModel& known = known_models[models_seen++ % known_models.size()];
  known.model = model;
  known.module = wrapper.module;
  std::array<char, 32> version{};
  std::snprintf(version.data(), version.size(), "tvm-ffi 0.1.%u", wrapper.library.patch_version);
  set_property(model.context, facts::kEngine, "TVM");
  set_property(model.context, facts::kPackage, version.data());

  hook_new_modules();
  this_thread.initialising = &model;
  const int status = on_load(wrapper, arguments, result);
  this_thread.initialising = nullptr;
  return status;
}

// Wraps a function that changes a KV cache, which is its first argument. `Count` is how many
// arguments `Follow` reads.
template <void (*Follow)(Cache, Arguments), std::size_t Count>
int on_cache_change(const Wrapper& wrapper, Arguments arguments, Any* result) {
  const int status = wrapper.call(arguments, result);
  if (status == 0 && arguments.size() >= Count) Follow(arguments[0].bits, arguments);
  return status;
}

void follow_add(Cache cache, Arguments arguments) {
  set_sequence(cache, arguments[1].bits, {.depth = 0});
}

void follow_remove(Cache cache, Arguments arguments) {
  const std::int64_t id = arguments[1].bits;
  write_change(find_sequence(cache, id).context, SequenceChange::kRemoved,
               static_cast<std::int32_t>(id));
  forget_sequence(cache, id);
}

void follow_clear(Cache cache, Arguments) { forget_sequences(cache); }

void follow_fork(Cache cache, Arguments arguments) {
  const auto position = static_cast<std::int32_t>(arguments[3].integer(-1));
  set_sequence(cache, arguments[2].bits,
               position >= 0 ? Sequence{position} : find_sequence(cache, arguments[1].bits));
}

void cut(Cache cache, std::int64_t id, std::int32_t depth) {
  const Id context = find_sequence(cache, id).context;
  set_sequence(cache, id, {.depth = std::max(-1, depth), .context = context});
  if (depth >= 0) write_change(context, SequenceChange::kCut, static_cast<std::int32_t>(id), depth);
}

void follow_pop(Cache cache, Arguments arguments) {
  const std::int64_t id = arguments[1].bits;
  cut(cache, id, find_sequence(cache, id).depth - static_cast<std::int32_t>(arguments[2].bits));
}

// After drafts are verified, the cache keeps only the path to one leaf of each sequence's tree of
// drafts.
void follow_commit(Cache cache, Arguments arguments) {
  const std::span ids = arguments[1].shape();
  const std::span leaves = arguments[2].shape();
  const TokenLoop* loop = TokenLoop::of_this_thread(false);
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const bool is_known = loop != nullptr && index < leaves.size();
    cut(cache, ids[index], is_known ? loop->depth_after(cache, ids[index], leaves[index]) : -1);
  }
}

struct Known {
  std::string_view function;
  Body body;
  Stage stage{};
  std::string_view step{};
};

constexpr auto kModelFunctions = std::to_array<Known>({
    {"embed", on_stage, Stage::kEmbed},
    {"image_embed", on_stage, Stage::kEmbed},
    {"prefill", on_stage, Stage::kPrefill},
    {"extend", on_stage, Stage::kPrefill},
    {"decode", on_stage, Stage::kDecode},
    {"verify", on_stage, Stage::kDecode},
    {"apply_logit_bias_inplace", on_stage, Stage::kAdjustLogits, "logit bias"},
    {"apply_penalty_inplace", on_stage, Stage::kAdjustLogits, "penalties"},
    {"apply_bitmask_inplace", on_stage, Stage::kAdjustLogits, "grammar mask"},
    {"softmax_with_temperature", on_stage, Stage::kSoftmax, "softmax"},
    {"renormalize_by_top_p", on_stage, Stage::kSample, "top-p"},
    {"argsort_probs", on_stage, Stage::kSample, "top-p"},
    {"sample_with_top_p", on_stage, Stage::kSample, "GPU sampler"},
    {"multinomial_from_uniform", on_stage, Stage::kSample, "GPU sampler"},
    {"sampler_take_probs", on_stage, Stage::kSample, "GPU sampler"},
    {"sampler_verify_draft_tokens", on_stage, Stage::kSample, "GPU sampler"},
    {"create_tir_paged_kv_cache", on_load},
    {"create_flashinfer_paged_kv_cache", on_load},
    {"create_rnn_state", on_load},
    {"cuda_graph_alloc_init", on_load},
});

// TVM's global functions, without their prefix "vm.builtin.".
constexpr auto kBuiltins = std::to_array<Known>({
    {"kv_state_begin_forward", on_stage, Stage::kBeginForward},
    {"kv_state_end_forward", on_stage, Stage::kEndForward},
    {"kv_state_add_sequence", on_cache_change<follow_add, 2>},
    {"kv_state_remove_sequence", on_cache_change<follow_remove, 2>},
    {"kv_state_fork_sequence", on_cache_change<follow_fork, 4>},
    {"kv_state_popn", on_cache_change<follow_pop, 3>},
    {"kv_state_clear", on_cache_change<follow_clear, 1>},
    {"attention_kv_cache_commit_accepted_token_tree_nodes", on_cache_change<follow_commit, 3>},
    {"apply_repetition_penalty", on_stage, Stage::kAdjustLogits, "penalties"},
    {"apply_presence_and_frequency_penalty", on_stage, Stage::kAdjustLogits, "penalties"},
    {"apply_softmax_with_temperature", on_stage, Stage::kSoftmax, "softmax"},
    {"sample_top_p_from_logits", on_stage, Stage::kSample, "top-p"},
    {"sample_top_p_from_prob", on_stage, Stage::kSample, "top-p"},
    {"tensor_cache.load", on_load},
});

void wrap_if_known(std::span<const Known> table, std::string_view name, Model model,
                   Object*& function, const void* beside) {
  for (const Known& known : table) {
    if (known.function == name)
      wrap(function, {known.body, known.stage, intern(known.step), model}, beside);
  }
}

bool remove_prefix(std::string_view& name, std::string_view prefix) {
  const bool has_it = name.starts_with(prefix);
  if (has_it) name.remove_prefix(prefix.size());
  return has_it;
}

void wrap_module_function(const void* module, std::string_view name, Object*& function,
                          const void* beside) {
  if (const Model* model = this_thread.initialising) {
    // On a GPU an operator only launches kernels. "__vmtir__" marks a whole compiled function.
    if (model->is_on_host() && session().hooks == Level::kKernel &&
        !name.starts_with("__vmtir__")) {
      const bool multiplies = name.find("matmul") != std::string_view::npos;
      wrap(function, {.body = multiplies ? on_multiplication : on_operator, .name = intern(name)},
           beside);
    }
    return;
  }
  if (name == "vm_initialization")
    return wrap(function, {.body = on_initialise, .module = module}, beside);
  constexpr std::string_view kHiddenStates = "_to_last_hidden_states";
  if (name.ends_with(kHiddenStates)) name.remove_suffix(kHiddenStates.size());
  remove_prefix(name, "batch_");
  for (const KnownModel& known : known_models) {
    if (known.module == module) wrap_if_known(kModelFunctions, name, known.model, function, beside);
  }
}

void on_module_lookup(probe::Call& call, ResultAddress result, void* module, const Any* name) {
  // A module passes a lookup on to the modules that it imports. Only the outermost call is wrapped.
  const void* frame = __builtin_frame_address(0);
  const void* outer = this_thread.lookup_frame;
  if ((outer != nullptr && frame < outer) || !is_known_release(call.function())) return;
  this_thread.lookup_frame = frame;
  call.run();
  this_thread.lookup_frame = nullptr;
  if (Object** function = static_cast<MaybeFunction*>(result.bytes)->function())
    wrap_module_function(module, name->text(), *function, call.function());
}

void on_global_lookup(probe::Call& call, const Text* text, Object** function) {
  if (!is_known_release(call.function()) || call.run<int>() != 0 || *function == nullptr) return;
  std::string_view name(text->data, text->size);
  if (remove_prefix(name, "vm.builtin."))
    wrap_if_known(kBuiltins, name, {}, *function, call.function());
}

constexpr std::array kFunctionTable = {
    hook<on_module_lookup>("_ZN3tvm3ffi9ModuleObj11GetFunctionERKNS0_6StringEb"),
    hook<on_global_lookup>("TVMFFIFunctionGetGlobal"),
};

}  // namespace

constinit const HookTable kFunctionHooks = kFunctionTable;

}  // namespace lmprof::probe::tvm
