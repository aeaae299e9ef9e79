// Times the CPU back end of a statically linked ggml. Its devices and back ends are tables of
// function pointers, so the CPU's entries can be replaced by wrappers. The tables' layouts are
// private and change often. So the index ("place") of each entry is found by experiment, on the
// library itself.
#include "probe/engines/ggml/attachment.h"

#include <algorithm>
#include <utility>

#include "probe/engines/ggml/lanes.h"
#include "probe/engines/ggml/node_ends.h"

namespace lmprof::probe::ggml {
namespace {

using StartBackend = Backend* (*)(Device*, const char*);
using Compute = int (*)(Backend*, Graph*);
using AbortCallback = bool (*)(void* data);

constexpr std::size_t kMaxWords = 48;
constexpr int kCpuDevice = 0;

struct Attached {
  Library library;
  StartBackend start_backend;
  std::atomic<Compute> compute;
  std::size_t compute_place;  // this and the next are indexes of words in a back end
  std::size_t context_place;
  // The index of the abort callback in the back end's context. The callback's data follows it.
  std::size_t callback_place;
};

constinit Attached attached{};
std::atomic_flag is_wrapped;

void** words_of(void* object) { return static_cast<void**>(object); }

// Finds out which entry of a table `call` runs, by handing it a table of stubs that note their own
// index.
std::size_t place_called_by(auto call) {
  static constinit std::size_t called = kMaxWords;
  auto table = []<std::size_t... Places>(std::index_sequence<Places...>) {
    return std::array<void* (*)(), kMaxWords>{[]() -> void* {
      called = Places;
      return nullptr;
    }...};
  }(std::make_index_sequence<kMaxWords>());
  // Pretend to be inside a split, so that a hook on the called function doesn't take the table for
  // a real back end.
  split_frame = __builtin_frame_address(0);
  call(table.data());
  split_frame = nullptr;
  return called;
}

// The index of the word in `object` that equals `value`. The object's size is unknown, but the
// search stops at the match, and so reads beyond the object only if there is none.
std::size_t place_holding(void* object, const void* value) {
  void** words = words_of(object);
  return static_cast<std::size_t>(std::find(words, words + kMaxWords, value) - words);
}

bool find_abort_callback(const LinkedFunctions& ggml, Device* cpu) {
  const auto set_callback = reinterpret_cast<void (*)(Backend*, AbortCallback, void*)>(
      ggml.find_function(ggml.registry_of(cpu), "ggml_backend_set_abort_callback"));
  Backend* backend = set_callback != nullptr ? ggml.start_backend(cpu, nullptr) : nullptr;
  if (backend == nullptr) return false;
  const AbortCallback trial = [](void*) { return false; };
  set_callback(backend, trial, &attached);
  bool is_found = false;
  attached.context_place = place_holding(backend, cpu) + 1;
  if (attached.context_place <= kMaxWords) {
    void* context = words_of(backend)[attached.context_place];
    attached.callback_place = place_holding(context, reinterpret_cast<void*>(trial));
    is_found = attached.callback_place < kMaxWords &&
               words_of(context)[attached.callback_place + 1] == &attached;
  }
  ggml.free_backend(backend);
  return is_found;
}

// The CPU back end calls its abort callback after every node, which gives the nodes' end times. The
// program's own callback is still called, and its answer is used.
struct Listener {
  NodeEnds& ends;
  void* own_callback;
  void* own_data;

  static bool on_node_end(void* data) {
    const Listener& self = *static_cast<Listener*>(data);
    self.ends.add();
    return self.own_callback != nullptr &&
           reinterpret_cast<AbortCallback>(self.own_callback)(self.own_data);
  }
};

int on_compute(Backend* backend, Graph* graph) {
  const Compute real = attached.compute.load(std::memory_order_relaxed);
  if (!is_attached() || level() != Level::kKernel || is_inside_split(__builtin_frame_address(0))) {
    return real(backend, graph);
  }
  NodeEnds ends(attached.library, graph);
  void** callback = words_of(words_of(backend)[attached.context_place]) + attached.callback_place;
  Listener listener{ends,
                    std::exchange(callback[0], reinterpret_cast<void*>(Listener::on_node_end)),
                    std::exchange(callback[1], &listener)};
  // Keeps a hook in a shared CPU back end from recording the graph again.
  split_frame = __builtin_frame_address(0);
  const int status = real(backend, graph);
  split_frame = nullptr;
  callback[0] = listener.own_callback;
  callback[1] = listener.own_data;
  ends.write(status != 0);
  return status;
}

Backend* on_start_backend(Device* device, const char* parameters) {
  Backend* backend = attached.start_backend(device, parameters);
  if (backend == nullptr) return nullptr;
  attached.compute.store(reinterpret_cast<Compute>(std::exchange(
      words_of(backend)[attached.compute_place], reinterpret_cast<void*>(on_compute))));
  return backend;
}

const char* wrap_cpu_device(const LinkedFunctions& ggml) {
  Device* cpu = ggml.device_by_type(kCpuDevice);
  if (cpu == nullptr) return "ggml has no CPU device yet. Call ggml_backend_load_all() first.";
  attached.library = Library(ggml.base);
  const std::size_t start_place = place_called_by(
      [&](void* table) { ggml.start_backend(static_cast<Device*>(table), nullptr); });
  attached.compute_place =
      place_called_by([&](void* table) { ggml.compute(static_cast<Backend*>(table), nullptr); });
  if (!attached.library.layout_is_known() || start_place == kMaxWords ||
      attached.compute_place == kMaxWords || !find_abort_callback(ggml, cpu)) {
    return "this ggml release has a layout that lmprof doesn't know. A newer lmprof may know it.";
  }
  attached.start_backend = reinterpret_cast<StartBackend>(
      std::exchange(words_of(cpu)[start_place], reinterpret_cast<void*>(on_start_backend)));
  return nullptr;
}

}  // namespace

const char* attach(const LinkedFunctions& ggml) {
  if (is_wrapped.test_and_set()) return nullptr;
  const char* failure = wrap_cpu_device(ggml);
  if (failure != nullptr) is_wrapped.clear();
  return failure;
}

}  // namespace lmprof::probe::ggml
