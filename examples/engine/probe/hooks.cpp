// Reports Acme's batches, samples and ops. Analysis decides what is prefill and what is decode.
#include "engine.h"
#include "facts/facts.h"
#include "probe/markers/marker.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::acme {
namespace {

constinit StaticName multiply_name{"acme_multiply"};
constinit StaticName float_name{"f32"};
constinit StaticName cpu_name{"CPU"};
Id context = 0;  // Acme has one, and one thread

// A hook gets the call, and as many of its arguments as it wants to read. If it returns without
// running the call, that goes on by itself.
void run_as_phase(Call& call, NameId name, abi::PhaseDetail detail,
                  const abi::SequenceTokens& part) {
  if (level() == Level::kOff) return;
  if (context == 0) set_property(context = new_id(), facts::kEngine, "Acme");
  const Id phase =
      begin_phase({.time = now(), .context = context, .name = name, .detail = detail}, {&part, 1});
  enter_call({nullptr, phase, detail});
  call.run<int>();
  leave_call();
  end_phase({.time = now(), .phase = phase, .tokens = part.tokens, .calls = 1});
}

void on_eval(Call& call, int position, int tokens) {
  run_as_phase(
      call, phase_names::evaluate.id(), abi::PhaseDetail::kKernels,
      {.depth = position, .tokens = static_cast<std::uint32_t>(tokens), .outputs = abi::kNotKnown});
}

void on_sample(Call& call, int position) {
  const NameId name = phase_names::sampling.id();
  run_as_phase(call, name, abi::PhaseDetail::kHostOnly,
               {.depth = position, .tokens = 1, .phase = name});
}

void on_multiply(Call& call, int rows, int columns) {
  const abi::OperandInfo weights = {
      float_name.id(), 2, {static_cast<std::uint32_t>(columns), static_cast<std::uint32_t>(rows)}};
  markers::Marker op{};
  markers::begin_op(op,
                    {.name = multiply_name.id(),
                     .op = multiply_name.id(),
                     .backend = cpu_name.id(),
                     .inputs = {&weights, 1}},
                    engine_phase());
  call.run<void>();
  markers::end(op);
}

constexpr std::array kTable = {hook<on_eval>("acme_eval"), hook<on_sample>("acme_sample"),
                               hook<on_multiply>("acme_multiply")};

}  // namespace

constinit const HookTable kHooks = kTable;

}  // namespace lmprof::probe::acme
