// Works out which release of LiteRT-LM a library is, and patches its tables.
#include "probe/engines/litert/library.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "probe/engines/litert/engine.h"
#include "probe/engines/litert/image.h"
#include "probe/engines/litert/models.h"
#include "probe/engines/litert/tflite.h"
#include "probe/engines/litert/xnnpack.h"
#include "probe/hooks/module.h"
#include "probe/hooks/patcher.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::litert {
namespace {

// The first is the one whose methods are checked. The others have the same interface.
constexpr std::array<std::string_view, 3> kExecutors = {
    "N6litert2lm36LlmLiteRtCompiledModelExecutorStaticE",
    "N6litert2lm37LlmLiteRtCompiledModelExecutorDynamicE",
    "N6litert2lm33LlmLiteRtNpuCompiledModelExecutorE"};
constexpr std::array<std::string_view, 2> kTokenizers = {
    "N6litert7support20HuggingFaceTokenizerE", "N6litert7support22SentencePieceTokenizerE"};

// Places in the virtual tables that no known release has changed.
enum Method : std::size_t {
  kDelete = 1,
  kPrefill = 3,
  kDecode = 5,
  kDecodeInto = 6,
  kDecodeLogits = 7,
  kSample = 2,
  kTokenize = 3,
  kDetokenize = 5,
};
constexpr std::size_t kSamplerMethods = 7;
constexpr std::size_t kTokenizerMethods = 8;

struct ExecutorLayout {
  std::size_t current_step;  // 0 if the layout is unknown
  std::size_t settings;
  std::size_t get_state;  // 0 if the release has no such method, and so is the next
  std::size_t set_state;
};

// Releases that export no method. To add one, compare its tables with those of the one before: the
// messages that each method refers to tell which it is.
struct StrippedRelease {
  std::string_view version;  // with the end of the string before it
  std::size_t executor_methods;
  ExecutorLayout layout;
};
using namespace std::string_view_literals;
constexpr std::array kStrippedReleases = {
    StrippedRelease{"\0"
                    "0.20.1"sv,
                    44,
                    {12, 14, 26, 27}}};

struct Patch {
  void** entry;
  void* before;
};

// absl::StatusOr<int>. Its destructor makes the compiler return it through memory, as the real one.
struct NumberOrStatus {
  static constexpr std::uintptr_t kFine = 1;
  std::uintptr_t status;
  int number;
  ~NumberOrStatus() {}  // NOLINT(modernize-use-equals-default)
};
using CurrentStep = NumberOrStatus (*)(const void* executor);

// Only the thread that patches modules writes these.
constinit std::array<Patch, 128> patches{};
constinit std::size_t patch_count = 0;
constinit PointerTable<CurrentStep, 16> current_step_by_table;
constinit std::atomic<bool> met_unknown_executors = false;

void patch(const Module& library, void*& entry, const Hook& hook) {
  if (patch_count < patches.size()) {
    patches[patch_count++] = {&entry, entry};
    if (library.write_slot(&entry, own_thunk_for(hook, entry))) return;
  }
  note("LiteRT-LM's tables could not all be hooked, so some of its calls were not observed.");
}

ExecutorLayout layout_by_symbols(const Module& library, std::span<void*> methods) {
  const auto place_of = [&](const char* symbol) -> std::size_t {
    const auto found = std::ranges::find(methods, library.find(symbol));
    return found != methods.end() ? static_cast<std::size_t>(found - methods.begin()) : 0;
  };
#define LMPROF_EXECUTOR "6litert2lm34LlmLiteRtCompiledModelExecutorBase"
  const ExecutorLayout layout{
      place_of("_ZNK" LMPROF_EXECUTOR "14GetCurrentStepEv"),
      place_of("_ZNK" LMPROF_EXECUTOR "19GetExecutorSettingsEv"),
      place_of("_ZNK" LMPROF_EXECUTOR "12CloneContextEv"),
      place_of(
          "_ZN" LMPROF_EXECUTOR
          "14RestoreContextENSt3__u10unique_ptrINS0_10LlmContextENS2_14default_deleteIS4_EEEE")};
  const bool is_known =
      place_of(
          "_ZN6litert2lm36LlmLiteRtCompiledModelExecutorStatic7PrefillERKNS0_"
          "14ExecutorInputsERKNS0_21ExecutorPrefillParamsE") == kPrefill &&
      place_of("_ZN" LMPROF_EXECUTOR "6DecodeERKNS0_20ExecutorDecodeParamsE") == kDecode &&
      place_of("_ZN" LMPROF_EXECUTOR "6DecodeERKNS0_14ExecutorInputsERNS_12TensorBufferE") ==
          kDecodeInto &&
      place_of("_ZN" LMPROF_EXECUTOR "12DecodeLogitsERKNS0_14ExecutorInputsE") == kDecodeLogits;
#undef LMPROF_EXECUTOR
  return is_known && layout.settings != 0 ? layout : ExecutorLayout{};
}

ExecutorLayout layout_of(const Module& library, const Image& image, std::span<void*> methods) {
  for (const StrippedRelease& release : kStrippedReleases) {
    if (methods.size() == release.executor_methods && image.has_string(release.version))
      return release.layout;
  }
  return layout_by_symbols(library, methods);
}

bool hook_executors(const Module& library, const Image& image) {
  ExecutorLayout layout{};
  for (const std::string_view type : kExecutors) {
    const std::span methods = image.methods_of(type);
    if (type == kExecutors.front()) layout = layout_of(library, image, methods);
    if (layout.current_step == 0) return false;
    if (methods.size() <=
        std::max({layout.current_step, layout.settings, layout.get_state, layout.set_state}))
      continue;
    CurrentStep* current_step = current_step_by_table.find_or_add(methods.data());
    if (current_step == nullptr) return false;
    *current_step = reinterpret_cast<CurrentStep>(methods[layout.current_step]);
    patch(library, methods[kDelete], kDeleteHook);
    patch(library, methods[layout.settings], kSettingsHook);
    patch(library, methods[kPrefill], kPrefillHook);
    patch(library, methods[kDecode], kDecodeHook);
    patch(library, methods[kDecodeInto], kDecodeIntoHook);
    patch(library, methods[kDecodeLogits], kDecodeLogitsHook);
    if (layout.get_state != 0) patch(library, methods[layout.get_state], kGetStateHook);
    if (layout.set_state != 0) patch(library, methods[layout.set_state], kSetStateHook);
  }
  return true;
}

// It has the executors' interface. In an unknown release, only its destructor is relied on.
void hook_tasks(const Module& library, const Image& image, bool is_known) {
  const std::span methods = image.methods_of("N6litert2lm17LockedLlmExecutorE");
  if (methods.size() <= kDecodeLogits) {
    return note(
        "lmprof doesn't see where this LiteRT-LM's tasks end. If an answer ends at the length at "
        "which the next one begins, they count as one.");
  }
  patch(library, methods[kDelete], kUnlockHook);
  if (!is_known) return;
  for (const Method method : {kPrefill, kDecodeInto})
    patch(library, methods[method], kLockedCallHook);
  for (const Method method : {kDecode, kDecodeLogits})
    patch(library, methods[method], kLockedCallWithResultHook);
}

void hook_sampler_and_tokenizers(const Module& library, const Image& image) {
  if (const std::span methods = image.methods_of("N6litert2lm11TopPSamplerE");
      methods.size() == kSamplerMethods)
    patch(library, methods[kSample], kSampleHook);
  for (const std::string_view type : kTokenizers) {
    const std::span methods = image.methods_of(type);
    if (methods.size() != kTokenizerMethods) {
      note("lmprof doesn't know this LiteRT-LM's tokenizers, so they were not observed.");
      continue;
    }
    patch(library, methods[kTokenize], kTokenizeHook);
    patch(library, methods[kDetokenize], kDetokenizeHook);
  }
}

bool hook_interpreter(const Module& library, const Image& image) {
  const std::span methods = image.methods_of("N6tflite15InterpreterInfoE");
  if (methods.size_bytes() != sizeof(GraphView::Methods)) return false;
  patch(library, methods.back(), kPlanHook);
  if (session().hooks < Level::kKernel) return true;
  void** const name = image.pointer_to_string(kXnnpackDelegate);
  if (name == nullptr ||
      image.methods_of("N6tflite8Subgraph21SubgraphAwareProfilerE").size() != kProfilerMethods)
    return true;
  auto* xnnpack =
      reinterpret_cast<Registration*>(name - offsetof(Registration, custom_name) / sizeof(void*));
  if (image.is_code(xnnpack->init) && image.is_code(xnnpack->free)) {
    patch(library, xnnpack->init, kXnnpackInitHook);
    patch(library, xnnpack->free, kXnnpackFreeHook);
  }
  return true;
}

// The watch may tell of a library twice. Patches of one that was unloaded can't be read any more.
bool is_hooked(const Module& library) {
  return std::ranges::any_of(std::span(patches).first(patch_count), [&](const Patch& made) {
    return library.contains(made.entry) && resolve_thunk(*made.entry).hook != nullptr;
  });
}

void hook_library(void* any_function) {
  const Module library = module_containing(any_function);
  if (is_hooked(library)) return;
  session().engine_processes.fetch_add(1);
  const Image image(any_function);
  remember_library(library);
  const bool sees_graphs = hook_interpreter(library, image);
  const bool is_known = hook_executors(library, image);
  if (is_known || sees_graphs) hook_tasks(library, image, is_known);
  if (is_known) {
    hook_sampler_and_tokenizers(library, image);
    return;
  }
  met_unknown_executors = true;
  note(sees_graphs
           ? "lmprof doesn't know this release of LiteRT-LM, so tokenizing and sampling were not "
             "observed. Prefill and decode are only the runs of the model on the CPU."
           : "lmprof doesn't know this release of LiteRT-LM, so only its loading was observed.");
}

constexpr std::array kWatches = {export_watch("litert_lm_engine_create", hook_library)};

}  // namespace

constinit const HookTable kLibraryHooks = kWatches;

int length_of_session(const void* executor) {
  const CurrentStep* method = current_step_by_table.find(*static_cast<void* const*>(executor));
  if (method == nullptr) return -1;
  const NumberOrStatus result = (*method)(executor);
  return result.status == NumberOrStatus::kFine ? result.number : -1;
}

bool has_unknown_executors() { return met_unknown_executors.load(std::memory_order_relaxed); }

void arrive() {
  leave();  // what a fork has left
  forget_models();
  forget_xnnpack_kernels();
  markers::forget_op_descriptions();
}

void leave() {
  const std::span made = std::span(patches).first(std::exchange(patch_count, 0));
  for_each_module([&](const Module& module) {
    for (const auto& [entry, before] : made) {
      if (module.contains(entry) && resolve_thunk(*entry).function == before)
        module.write_slot(entry, before);
    }
    return false;
  });
}

}  // namespace lmprof::probe::litert
