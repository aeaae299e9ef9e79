// An executor doesn't say which session it works for. But each task reaches it through a
// LockedLlmExecutor, which is made for that task, and knows the session.
#include "probe/engines/litert/tasks.h"

#include <array>
#include <atomic>
#include <utility>

#include "probe/engines/litert/engine.h"
#include "probe/engines/litert/library.h"
#include "probe/engines/litert/text.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::litert {
namespace {

// The starts of the engine's classes. Each pointer is the first half of a shared_ptr.
struct ContextHandler {
  const void* cache;
};
struct LockedExecutor {
  const void* methods;
  const ContextHandler* handler;
  const void* handlers_count;
  const void* executor;
};

struct Task {
  const LockedExecutor* caller;  // only during its call
  Model* model;
};

constinit PerThread<Task> task;
constinit std::atomic<int> scorings = 0;

void on_locked_call(Call& call, const LockedExecutor* locked) {
  task->caller = locked;
  call.run();
  task->caller = nullptr;
}

void on_locked_call_with_result(Call& call, ResultAddress, const LockedExecutor* locked) {
  on_locked_call(call, locked);
}

void on_unlock(Call&) {
  if (Model* model = std::exchange(task->model, nullptr)) model->requests.end_task();
  // A stop token is never detokenized.
  set_context_of_text(0);
}

// The executor has one cache. To turn to another session, the engine copies that out, and then
// clears it or copies the other one's in.
void on_set_state(Call& call, const void* executor) {
  static constinit StaticName name{"session-switch"};
  const bool is_own_phase = level() != Level::kOff && engine_phase() == 0;
  const Model* model = is_own_phase ? model_of(executor) : nullptr;
  if (model == nullptr) return;
  const Id phase = begin_phase({.time = now(), .context = model->context, .name = name.id()});
  enter_call({nullptr, phase, abi::PhaseDetail::kHostOnly});
  call.run();
  leave_call();
  end_phase({.time = now(), .phase = phase, .calls = 1});
}

void on_get_state(Call& call, ResultAddress, const void* executor) { on_set_state(call, executor); }

void on_scoring(Call& call) {
  ++scorings;
  call.run();
  --scorings;
}

constexpr std::array kScoring = {hook<on_scoring>("litert_lm_session_run_text_scoring")};

}  // namespace

constinit const HookTable kScoringHooks = kScoring;
constinit const Hook kLockedCallHook = hook<on_locked_call>("LockedLlmExecutor");
constinit const Hook kLockedCallWithResultHook =
    hook<on_locked_call_with_result>("LockedLlmExecutor");
constinit const Hook kGetStateHook = hook<on_get_state>("CloneContext");
constinit const Hook kSetStateHook = hook<on_set_state>("RestoreContext");
constinit const Hook kUnlockHook = hook<on_unlock>("~LockedLlmExecutor");

const void* join_task(Model& model, const void* executor) {
  task->model = &model;
  const LockedExecutor* locked = task->caller;
  const bool is_known = locked != nullptr && executor != nullptr && locked->executor == executor;
  return is_known && locked->handler != nullptr ? locked->handler->cache : nullptr;
}

bool is_scoring() { return scorings.load(std::memory_order_relaxed) > 0; }

}  // namespace lmprof::probe::litert
