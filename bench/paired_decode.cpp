// Under `lmprof record`: decodes tokens on a real llama.cpp, with the hooks in or out from one
// token to the next. Usage: paired_decode LIBLLAMA MODEL THREADS ROUNDS
//
// A round times three tokens in random order. Its line holds their nanoseconds: hooked, unhooked,
// and unhooked again as a control. The last line is the recorder's share of one core meanwhile.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <random>
#include <string>

#include "abi/clock.h"
#include "hook_switch.h"
#include "probe/engines/llama/library.h"

namespace {

using lmprof::abi::monotonic_ns;
using lmprof::probe::llama::Batch;

// Room for any release's parameter struct, which is only passed on.
struct Params {
  std::array<std::uint32_t, 128> words;
};

class Engine {
 public:
  Engine(const char* library, const char* model_path, int threads)
      : library_(dlopen(library, RTLD_NOW | RTLD_GLOBAL)) {
    if (library_ == nullptr) fail(dlerror());
    void* model = find<void*(const char*, Params)>("llama_model_load_from_file")(
        model_path, find<Params()>("llama_model_default_params")());
    if (model == nullptr) fail("the model did not load");
    context_ = find<void*(void*, Params)>("llama_init_from_model")(
        model, find<Params()>("llama_context_default_params")());
    find<void(void*, int, int)>("llama_set_n_threads")(context_, threads, threads);
    hooked_decode_ = find<Decode>("llama_decode");
    real_decode_ = reinterpret_cast<Decode*>(lmprof::probe::find_anywhere("llama_decode"));
    synchronize_ = find<void(void*)>("llama_synchronize");
  }

  std::uint64_t time_token(bool hooked) const {
    const std::int32_t token = 300;
    const std::uint64_t begin = monotonic_ns();
    if ((hooked ? hooked_decode_ : real_decode_)(context_, {1, &token}) != 0) fail("decode failed");
    synchronize_(context_);
    return monotonic_ns() - begin;
  }

  void clear() const {
    find<void(void*, bool)>("llama_memory_clear")(find<void*(void*)>("llama_get_memory")(context_),
                                                  false);
  }

  [[noreturn]] static void fail(const char* cause) {
    std::fprintf(stderr, "paired_decode: %s\n", cause);
    std::exit(2);
  }

 private:
  using Decode = std::int32_t(void*, Batch);

  template <class Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(dlsym(library_, symbol));
  }

  void* library_;
  void* context_ = nullptr;
  Decode* hooked_decode_ = nullptr;
  Decode* real_decode_ = nullptr;
  void (*synchronize_)(void*) = nullptr;
};

std::uint64_t recorder_cpu_ns() {
  std::uint64_t ns = 0;
  std::ifstream("/proc/" + std::to_string(getppid()) + "/schedstat") >> ns;
  return ns;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) Engine::fail("run it with scripts/bench");
  const Engine engine(argv[1], argv[2], std::atoi(argv[3]));
  const lmprof::bench::HookSwitch hooks;
  if (!hooks.found_hooks()) Engine::fail("not running under lmprof");
  for (int warmup = 0; warmup < 20; ++warmup) engine.time_token(true);

  // Depths up to 60, as in a short answer: deeper tokens are slower, and would flatter the probe.
  constexpr int kRoundsAContext = 10;
  std::mt19937 random(1);
  const std::uint64_t begin = monotonic_ns();
  const std::uint64_t recorder_begin = recorder_cpu_ns();
  for (int round = 0; round < std::atoi(argv[4]); ++round) {
    if (round % kRoundsAContext == 0) engine.clear();
    std::array<std::size_t, 3> order = {0, 1, 2};
    std::shuffle(order.begin(), order.end(), random);
    std::array<unsigned long long, 3> ns{};
    for (const std::size_t side : order) {
      hooks.set(side == 0);
      // Absorbs the switch itself, which flushes TLBs and misleads the branch predictor.
      engine.time_token(side == 0);
      ns[side] = engine.time_token(side == 0);
    }
    std::printf("%llu %llu %llu\n", ns[0], ns[1], ns[2]);
  }
  std::printf("%f\n", static_cast<double>(recorder_cpu_ns() - recorder_begin) /
                          static_cast<double>(monotonic_ns() - begin));
}
