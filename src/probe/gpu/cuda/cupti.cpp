// Finds and loads libcupti.so, checks its version, and explains its errors to the user.
#include "probe/gpu/cuda/cupti.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>

namespace lmprof::probe::gpu::cuda {
namespace {

// CUDA 11.6 brought the timestamp callback. Up to CUDA 13, records have only grown at their ends.
constexpr std::uint32_t kOldestVersion = 16;
constexpr std::uint32_t kFirstUnknownVersion = 140000;

void* open_library() {
  if (const char* chosen = std::getenv("LMPROF_CUPTI")) return dlopen(chosen, RTLD_NOW);
  constexpr std::array kNames = {"libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8",
                                 "libcupti.so"};
  // The program's own copy, as PyTorch brings, suits its driver.
  for (const int only_if_loaded : {RTLD_NOLOAD, 0}) {
    for (const char* name : kNames) {
      if (void* library = dlopen(name, RTLD_NOW | only_if_loaded)) return library;
    }
  }
  for (const char* path :
       {"/usr/local/cuda/lib64/libcupti.so", "/usr/local/cuda/extras/CUPTI/lib64/libcupti.so",
        LMPROF_TOOLKIT_CUPTI}) {
    if (void* library = dlopen(path, RTLD_NOW)) return library;
  }
  return nullptr;
}

template <class Function>
bool find(void* library, const char* symbol, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, symbol));
  return function != nullptr;
}

}  // namespace

std::optional<Cupti> Cupti::load(std::string& why_not) {
  void* library = open_library();
  Cupti cupti{};
  decltype(&cuptiGetVersion) get_version = nullptr;
  std::uint32_t version = 0;
  const bool is_known = library != nullptr && find(library, "cuptiGetVersion", get_version) &&
                        get_version(&version) == CUPTI_SUCCESS && version >= kOldestVersion &&
                        version < kFirstUnknownVersion &&
                        find(library, "cuptiGetResultString", cupti.result_string) &&
                        find(library, "cuptiGetCallbackName", cupti.callback_name) &&
                        find(library, "cuptiSubscribe", cupti.subscribe) &&
                        find(library, "cuptiUnsubscribe", cupti.unsubscribe) &&
                        find(library, "cuptiEnableCallback", cupti.enable_callback) &&
                        find(library, "cuptiActivityRegisterTimestampCallback", cupti.set_clock) &&
                        find(library, "cuptiActivityRegisterCallbacks", cupti.set_buffers) &&
                        find(library, "cuptiActivityEnable", cupti.enable) &&
                        find(library, "cuptiActivityDisable", cupti.disable) &&
                        find(library, "cuptiActivityGetNextRecord", cupti.next_record) &&
                        find(library, "cuptiActivityGetNumDroppedRecords", cupti.dropped_records) &&
                        find(library, "cuptiActivityFlushAll", cupti.flush);
  dlerror();
  if (is_known) return cupti;
  why_not = library == nullptr ? "libcupti.so was not found"
                               : "its libcupti.so is not from CUDA 11.6 to 13";
  why_not += ". Set LMPROF_CUPTI to the path of one from your CUDA toolkit.";
  return std::nullopt;
}

std::string Cupti::describe(CUptiResult result) const {
  const char* name = nullptr;
  const bool has_name = result_string(result, &name) == CUPTI_SUCCESS && name != nullptr;
  std::string text =
      "CUPTI refused with " + (has_name ? name : "error " + std::to_string(result)) + ".";
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return text + " Turn the other profiler off.";
  if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
    return text + " This system lets only root profile.";
  return text + " Check that it is no newer than the driver; LMPROF_CUPTI chooses another.";
}

}  // namespace lmprof::probe::gpu::cuda
