// Decodes short answers on any build of libllama. Usage: decode_loop LIBLLAMA MODEL THREADS SECONDS
// [cb_eval]
//
// With cb_eval it times llama.cpp's own callback for each node as `lmprof validate` times the
// hooks, and prints a line a round: the nanoseconds of a token with it, and without.
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "abi/clock.h"
#include "probe/engines/llama/library.h"

namespace {

using lmprof::abi::monotonic_ns;
using lmprof::probe::llama::Batch;

// Deeper tokens are slower, and would flatter the probe.
constexpr int kTokensAnAnswer = 65;

// Room for any release's parameter struct, which is only passed on.
struct Params {
  std::array<std::uint32_t, 128> words;
};

[[noreturn]] void fail(const char* cause) {
  std::fprintf(stderr, "decode_loop: %s\n", cause);
  std::exit(2);
}

void* library = nullptr;

template <class Function>
Function* find(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(library, symbol));
}

class Engine {
 public:
  Engine(const char* model_path, int threads) {
    void* model = find<void*(const char*, Params)>("llama_model_load_from_file")(
        model_path, find<Params()>("llama_model_default_params")());
    if (model == nullptr) fail("the model did not load");
    context_ = find<void*(void*, Params)>("llama_init_from_model")(
        model, find<Params()>("llama_context_default_params")());
    find<void(void*, int, int)>("llama_set_n_threads")(context_, threads, threads);
  }

  std::uint64_t time_batch(std::int32_t size = 1) const {
    const std::array<std::int32_t, 2> tokens = {300, 301};
    const std::uint64_t begin = monotonic_ns();
    if (decode_(context_, {size, tokens.data()}) != 0) fail("decode failed");
    logits_(context_, -1);  // waits, and shows that the next token is a generated one
    return monotonic_ns() - begin;
  }

  void start_answer() const {
    find<void(void*, bool)>("llama_memory_clear")(find<void*(void*)>("llama_get_memory")(context_),
                                                  false);
    time_batch(2);
  }

 private:
  void* context_ = nullptr;
  std::int32_t (*decode_)(void*, Batch) = find<std::int32_t(void*, Batch)>("llama_decode");
  float* (*logits_)(void*,
                    std::int32_t) = find<float*(void*, std::int32_t)>("llama_get_logits_ith");
};

using Callback = bool(void*, bool, void*);
void* scheduler = nullptr;

void pair_callback(const Engine& engine, std::minstd_rand& random) {
  Callback* const read_clock = [](void*, bool, void*) { return monotonic_ns() > 0; };
  std::array<unsigned long long, 2> ns{};
  const std::size_t first = random() / 16 % 2;
  for (const std::size_t side : {first, 1 - first}) {
    find<void(void*, Callback*, void*)>("ggml_backend_sched_set_eval_callback")(
        scheduler, side == 0 ? read_clock : nullptr, nullptr);
    engine.time_batch();
    ns[side] = engine.time_batch();
  }
  std::printf("%llu %llu\n", ns[0], ns[1]);
}

}  // namespace

// Only to learn the context's scheduler, which takes the callback. Its place in the context's
// parameters differs between releases.
extern "C" void ggml_backend_sched_reset(void* own) {
  static auto* const kReal = find<void(void*)>("ggml_backend_sched_reset");
  kReal(scheduler = own);
}

int main(int argc, char** argv) {
  if (argc < 5) fail("run it with scripts/bench");
  library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) fail(dlerror());
  const Engine engine(argv[2], std::atoi(argv[3]));
  std::minstd_rand random;
  const std::uint64_t end = monotonic_ns() + std::strtoull(argv[4], nullptr, 10) * 1'000'000'000;
  while (monotonic_ns() < end) {
    engine.start_answer();
    for (int token = 0; token<kTokensAnAnswer; token += argc> 5 ? 4 : 1) {
      argc > 5 ? pair_callback(engine, random) : void(engine.time_batch());
    }
  }
}
