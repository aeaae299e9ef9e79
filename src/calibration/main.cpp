// lmprof-calibration [TOKENS [PROBE APP_FOLDER]]: generates tokens with the engine in engine.h, for
// `lmprof validate` and `lmprof doctor`. Given the probe's path, it first loads that as Android
// loads an app's agent.
//
// This folder is also built without a C++ runtime, so it keeps to libc and header-only C++.
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "abi/calibration.h"
#include "calibration/engine.h"

namespace {

bool attach_agent(const char* probe, const char* app_folder) {
  void* library = dlopen(probe, RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "Agent_OnAttach") : nullptr;
  if (entry == nullptr) {
    std::printf("calibration: can't load the probe: %s\n", dlerror());
    return false;
  }
  reinterpret_cast<int (*)(void*, const char*, void*)>(entry)(nullptr, app_folder, nullptr);
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace lmprof::calibration;
  namespace shape = lmprof::abi::calibration;
  constexpr int kUsualTokens = 160;
  const int tokens = argc > 1 ? static_cast<int>(std::strtoul(argv[1], nullptr, 10)) : kUsualTokens;
  if (argc > 3 && !attach_agent(argv[2], argv[3])) return 1;

  const std::array<Token, shape::kLongestPrompt> prompt = {1, 2, 3};
  Engine* engine = calibration_start();
  llama_decode(engine, {shape::prompt_tokens(tokens), prompt.data()});
  for (int made = 0; made < tokens; ++made) {
    const Token token = llama_sampler_sample(engine, engine, -1);
    llama_decode(engine, {1, &token});
  }
  calibration_print_counters(engine);
}
