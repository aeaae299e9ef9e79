// Creates, describes and frees the probe's state for an ONNX Runtime session, and times the
// session's loading.
#include "probe/engines/onnxruntime/sessions.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "facts/facts.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

void read_model(Session& session, const char* path) {
  const KeepErrno keep_errno;
  session.model.read(path);
  if (session.model.window() == 0) return;
  // ModelFile keeps a node with a window only if its layer is below this.
  std::array<char, std::size_t{4} * ModelFile::kMaxLayers + 1> layers{};
  std::size_t length = 0;
  for (std::int32_t layer = 0; layer < ModelFile::kMaxLayers; ++layer) {
    if (session.model.has_window(layer))
      length += static_cast<std::size_t>(
          std::snprintf(&layers[length], layers.size() - length, "%d ", layer));
  }
  set_property(session.context, facts::kSlidingWindow, std::int64_t{session.model.window()});
  set_property(session.context, facts::kSlidingWindowLayers, {layers.data(), length - 1});
}

}  // namespace

double Session::ticks_per_us() const {
  const Ticks ticks = now() - made;
  return static_cast<double>(ticks) * 1000 / static_cast<double>(abi::monotonic_ns() - made_ns);
}

Session* begin_session(const Api* api, NameId version, abi::PhaseEndRecord& load) {
  load = {.calls = 1};
  void* memory = level() != Level::kOff ? std::calloc(1, sizeof(Session)) : nullptr;
  if (memory == nullptr) return nullptr;
  if (engine_phase() == 0)
    load.phase = begin_phase({.time = now(), .name = phase_names::load.id()});
  return new (memory) Session{.context = new_id(),
                              .version = version,
                              .api = api,
                              .made = now(),
                              .made_ns = abi::monotonic_ns()};
}

void describe_session(Session& session, const char* model_path, std::int64_t threads) {
  set_property(session.context, facts::kEngine, "ONNX Runtime");
  set_property(session.context, facts::kPackage, text_of(session.version));
  set_property(session.context, facts::kModelFile, abi::file_name_of(model_path));
  if (probe::session().hooks == Level::kKernel) read_model(session, model_path);
  if (threads <= 0) return;
  set_property(session.context, facts::kThreads, threads);
  set_property(session.context, facts::kBatchThreads, threads);
}

void end_load(abi::PhaseEndRecord load, bool failed) {
  load.time = now();
  load.failed = failed ? 1 : 0;
  end_phase(load);
}

void free_session(Session* session) {
  if (session == nullptr) return;
  session->~Session();
  std::free(session);
}

}  // namespace lmprof::probe::onnxruntime
