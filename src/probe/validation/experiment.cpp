// The entry point of the library behind `lmprof validate`. It reads the experiment from the
// environment, returns that experiment's hooks, and appends results to a text file.
#include "probe/validation/experiment.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "probe/runtime/bridge.h"
#include "probe/runtime/keep_errno.h"

namespace lmprof::probe::validation {
namespace {

// Never destroyed, since hooks may run while the program exits.
std::string& results_path() {
  static auto* const kPath = new std::string;
  return *kPath;
}

std::string take_until(std::string_view& text, char end) {
  const std::string_view part = text.substr(0, text.find(end));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return std::string(part);
}

const llama::Library& library_of(const Call& decode) {
  static const void* known = nullptr;
  static llama::Library library;
  const void* real = real_function(decode.function());
  if (std::exchange(known, real) != real) library = llama::Library(real);
  return library;
}

}  // namespace

std::vector<WantedKernel>& wanted_kernels() {
  static auto* const kKernels = new std::vector<WantedKernel>;
  return *kKernels;
}

void write_result(const char* experiment, const std::vector<std::uint64_t>& numbers,
                  const std::string& text) {
  const KeepErrno keep_errno;
  std::string line = experiment;
  for (const std::uint64_t number : numbers) line += ' ' + std::to_string(number);
  line += ' ' + text + '\n';
  const int file = open(results_path().c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written = write(file, line.data(), line.size());
  close(file);
}

void refuse(std::size_t kernel, const std::string& reason) {
  if (!std::exchange(wanted_kernels()[kernel].is_refused, true))
    write_result(abi::experiments::kRefused, {kernel}, reason);
}

bool is_followed_thread() {
  // The probe's hooks are in place by now, and this library's own Module must know of them too.
  if (static_program.segments == nullptr) static_program = *connect_to_probe()->static_program;
  static std::atomic_flag taken;
  static thread_local const bool kIsFirst = !taken.test_and_set();
  return kIsFirst;
}

const void* real_function(const void* hooked) {
  // Answers are cached here, because the probe's search would disturb the processor's caches before
  // each token.
  static thread_local std::array<std::pair<const void*, const void*>, 4> known{};
  for (const auto& [thunk, function] : known) {
    if (thunk == hooked) return function;
  }
  std::shift_right(known.begin(), known.end(), 1);
  known[0] = {hooked, connect_to_probe()->resolve_thunk(const_cast<void*>(hooked)).function};
  return known[0].second;
}

bool is_one_token(Call& decode, ByValue batch) {
  const llama::Batch* known = library_of(decode).read_batch(decode, batch);
  return known != nullptr && known->size == 1;
}

TimedDecode time_decode(Call& decode, llama::EngineContext* context) {
  const llama::Library& library = library_of(decode);
  const std::uint64_t begin_ns = abi::monotonic_ns();
  const auto status = decode.run<std::int32_t>();
  if (status == 0 && library.synchronize != nullptr) library.synchronize(context);
  return {status, begin_ns, abi::monotonic_ns() - begin_ns};
}

extern "C" [[gnu::visibility("default")]] const HookTable* lmprof_validation_hooks() {
  const char* variable = std::getenv(abi::kExperimentVariable);
  if (variable == nullptr || connect_to_probe() == nullptr) return nullptr;
  std::string_view text = variable;
  results_path() = take_until(text, '\n');
  const std::string experiment = take_until(text, '\n');
  while (!text.empty()) {
    wanted_kernels().push_back({std::strtoul(take_until(text, '\t').c_str(), nullptr, 10),
                                take_until(text, '\t'), take_until(text, '\n')});
  }
  if (experiment == abi::experiments::kTokenPairs) return &kTokenPairHooks;
  if (wanted_kernels().empty()) return nullptr;
  if (experiment == abi::experiments::kCpuDelays) return &kGgmlDelayHooks;
  if (experiment == abi::experiments::kOpenClDelays) return &kOpenClDelayHooks;
  return experiment == abi::experiments::kCpuDuplicates ? &kGgmlDuplicateHooks
                                                        : &kOpenClDuplicateHooks;
}

}  // namespace lmprof::probe::validation
