// Records the loading of programs, methods and tokenizers, and follows each program to its file.
#include "probe/engines/executorch/loading.h"

#include <sys/stat.h>

#include <array>
#include <string_view>
#include <utility>

#include "abi/missed_programs.h"
#include "probe/engines/executorch/engine.h"
#include "probe/engines/executorch/plan.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::executorch {
namespace {

struct Loader {
  std::atomic<const void*> address;
  ProgramFile file;
};

constinit std::array<Loader, 64> last_loaders{};
constinit std::atomic<std::size_t> loaders_seen = 0;
thread_local constinit ProgramFile opened_file{};
thread_local constinit std::uint32_t methods_loaded = 0;
thread_local constinit bool is_loading_method = false;

// A runner loads a tiny method for each of the model's settings, so calls in a row are one phase.
// The phase is begun only after the call, which may have found nothing to load.
void run_as_load(Call& call, bool only_if_method_loads) {
  if (level() == Level::kOff || current_call(__builtin_frame_address(0)) != nullptr)
    return call.run();
  const std::uint32_t methods_before = methods_loaded;
  const Ticks begin = now();
  enter_call({__builtin_frame_address(0), 0, abi::PhaseDetail::kHostOnly});
  call.run();
  leave_call();
  if (only_if_method_loads && methods_loaded == methods_before) return;
  const Ticks time = now();
  const NameId name = phase_names::load.id();
  const abi::PhaseEndRecord* resumed = resume_deferred_phase(name, begin);
  abi::PhaseEndRecord end =
      resumed != nullptr
          ? *resumed
          : abi::PhaseEndRecord{.phase = begin_phase({.time = begin, .name = name}), .calls = 1};
  end.time = time;
  defer_phase_end(name, end);
}

void on_load(Call& call) { run_as_load(call, false); }

void on_load_method(Call& call) {
  ++methods_loaded;
  is_loading_method = true;
  on_load(call);
  is_loading_method = false;
}

// A Module calls this before each run. It also sets aside the method's memory, with the KV cache.
void on_ensure_method(Call& call) { run_as_load(call, true); }

void on_open(Call& call, ResultAddress /*loader*/, const char* path) {
  const KeepErrno keep_errno;
  struct stat status {};
  if (level() != Level::kOff && path != nullptr && stat(path, &status) == 0 &&
      !std::string_view(path).ends_with(".ptd"))  // which holds only weights
    opened_file = {intern(abi::file_name_of(path)), status.st_size};
  on_load(call);
}

// A loader is moved after it has opened its file, so this is the first call with its address.
void on_load_program(Call& call, ResultAddress /*program*/, const void* address) {
  for (Loader& loader : last_loaders) {
    const void* reused = address;
    loader.address.compare_exchange_strong(reused, nullptr);
  }
  Loader& loader = last_loaders[loaders_seen++ % last_loaders.size()];
  loader.address = nullptr;
  loader.file = std::exchange(opened_file, {});
  loader.address = address;
  on_load(call);
}

// XNNPACK's profiler can only be switched on here. It then reads the clock after each operator.
void on_create_runtime(Call& call, const void* /*graph*/, const void* /*cache*/,
                       const void* /*workspace*/, const void* /*pool*/, std::uint32_t flags) {
  constexpr std::size_t kFlagsArgument = 4;
  constexpr std::uint32_t kProfile = 8;
  if (is_loading_method) call.set_argument(kFlagsArgument, flags | kProfile);
}

constexpr std::array kLoadTable = each_optional(std::array{
    hook<on_open>("_ZN10executorch9extension14FileDataLoader4fromEPKcm"),
    hook<on_open>("_ZN10executorch9extension14MmapDataLoader4fromEPKcNS1_11MlockConfigE"),
    hook<on_load_program>(
        "_ZN10executorch7runtime7Program4loadEPNS0_10DataLoaderENS1_12VerificationE"),
    hook<on_load_method>(
        "_ZNK10executorch7runtime7Program11load_methodEPKcPNS0_13MemoryManagerEPNS0_"
        "11EventTracerEPKNS0_12NamedDataMapEPKNS0_21LoadBackendOptionsMapENS0_4SpanIKNS0_"
        "6KernelEEE"),
    hook<on_ensure_method>(
        "_ZN10executorch9extension6module6Module11load_methodERKNSt7__cxx1112basic_"
        "stringIcSt11char_"
        "traitsIcESaIcEEEPNS_7runtime21HierarchicalAllocatorEPNSB_11EventTracerEPKNSB_"
        "21LoadBackendOptionsMapESt6vectorINSB_6KernelESaISK_EE"),
    hook<on_load>(
        "_ZN10executorch9extension3llm14load_tokenizerERKNSt7__cxx1112basic_stringIcSt11char_"
        "traitsIcESaIcEEESt10unique_ptrISt6vectorIS7_SaIS7_EESt14default_deleteISD_"
        "EESt8optionalIS7_"
        "Emm"),
    hook<on_create_runtime>("xnn_create_runtime_v4", Level::kKernel),
});

}  // namespace

constinit const HookTable kLoadHooks = kLoadTable;

// A program holds its loader's address among its first members.
ProgramFile file_of(const void* program) {
  for (const void* word : read_at<std::array<const void*, 12>>(program)) {
    for (const Loader& loader : last_loaders) {
      if (word != nullptr && loader.address == word) return loader.file;
    }
  }
  return {};
}

void arrive() {
  for (Loader& loader : last_loaders) loader.address = nullptr;
}

}  // namespace lmprof::probe::executorch
