// Uses all of the API. Given a path, it records itself.
#include <lmprof/lmprof.hpp>

#include <cstdio>
#include <type_traits>

namespace {

void in_c() {
  lmprof_marker range = lmprof_range_begin("request");
  lmprof_marker phase = lmprof_phase_begin("prefill");
  lmprof_marker kernel = lmprof_kernel_begin("ffn_up", "MUL_MAT", 3);
  lmprof_end(&kernel);
  lmprof_phase_end(&phase, 7);
  lmprof_marker failing = lmprof_phase_begin("tokenize");
  lmprof_phase_fail(&failing);
  lmprof_counter("queue", 2.5, "requests");
  lmprof_end(&range);
}

void in_cpp() {
  const lmprof::Range range("request");
  {
    const lmprof::Phase decode("decode", 1);
    const lmprof::Kernel kernel("ffn_up", "MUL_MAT", 3);
  }
  lmprof::Phase sampling("sampling");
  sampling.set_tokens(1);
  const lmprof::Kernel kernel("argmax");
}

}  // namespace

int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) {
#ifdef WITH_LIBRARY
  if (argc != 2 || lmprof_start(argv[1]) != nullptr) return 1;
  // Calling it takes a ggml to link with.
  static_assert(std::is_same_v<decltype(lmprof_attach_ggml()), const char*>);
#endif
  std::printf("%d\n", lmprof_is_recording());
  in_c();
  in_cpp();
#ifdef WITH_LIBRARY
  if (lmprof_stop() != nullptr) return 1;
#endif
}
