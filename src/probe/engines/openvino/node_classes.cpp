// Each stage of a node's preparation begins with a virtual method that says whether there is work
// to do. The plugin exports neither those nor their tables, so this finds the tables by the type
// information that each points to, and puts a thunk into their slots.
#include "probe/engines/openvino/node_classes.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "probe/engines/openvino/engine.h"
#include "probe/hooks/module.h"
#include "probe/markers/annotations.h"
#include "probe/runtime/atomics.h"

namespace lmprof::probe::openvino {
namespace {

// The places of needShapeInfer and needPrepareParams in this release, and of the pure method
// execute between them, which shows whether a build has the same methods.
constexpr std::string_view kKnownRelease = "2026.4.";
constexpr std::array<std::size_t, 2> kStageSlots = {40, 44};
constexpr std::size_t kPureSlot = 42;
constexpr std::string_view kNodeClass = "N2ov9intel_cpu4NodeE";

using Question = bool (*)(const void* object);

struct NodeClass {
  std::atomic<const void*> table;
  std::array<Question, 2> originals;
};
constinit std::array<NodeClass, 2048> node_classes{};
constinit std::size_t node_class_count = 0;
constinit std::atomic<void (*)(const void*, Stage)> see_stage = nullptr;

// The table's entry, or else the free one where it would go.
NodeClass& class_with(const void* table) {
  for (auto place = reinterpret_cast<std::uintptr_t>(table) / sizeof(void*);; ++place) {
    NodeClass& entry = node_classes[place % node_classes.size()];
    const void* found = entry.table.load(std::memory_order_acquire);
    if (found == table || found == nullptr) return entry;
  }
}

template <Stage kStage>
[[gnu::hot]] bool on_stage(const void* object) {
  see_stage.load(std::memory_order_relaxed)(object, kStage);
  return class_with(*static_cast<const void* const*>(object))
      .originals[kStage == Stage::kKernel](object);
}

// The plugin's memory that the loader fills in and then protects, where such tables lie.
class ClassData {
 public:
  explicit ClassData(const dl_phdr_info& info) : module_(info) {
    for (const ElfW(Phdr) & segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      if (segment.p_type != PT_GNU_RELRO || segment.p_vaddr % sizeof(void*) != 0) continue;
      words_ = {reinterpret_cast<void**>(info.dlpi_addr + segment.p_vaddr),
                segment.p_memsz / sizeof(void*)};
    }
  }
  ClassData() = default;

  const Module& module() const { return module_; }

  // Calls visit(table, is_base) for the class of all nodes, and for each class that starts with it.
  // Just before a table are its offset in the object and its type information.
  template <class Visit>
  void for_each_table(Visit visit) const {
    for (std::size_t place = 2; place + kStageSlots.back() < words_.size(); ++place) {
      void** table = &words_[place];
      const int depth = table[-2] == nullptr ? depth_below_node(table[-1]) : -1;
      const auto is_method = [&](std::size_t slot) { return module_.contains(table[slot]); };
      if (depth >= 0 && std::ranges::all_of(kStageSlots, is_method)) visit(table, depth == 0);
    }
  }

  // Each kind of type information starts with the address of the third word of its own table.
  void find_kinds() {
    constexpr std::array kNames = {"_ZTVN10__cxxabiv117__class_type_infoE",
                                   "_ZTVN10__cxxabiv120__si_class_type_infoE",
                                   "_ZTVN10__cxxabiv121__vmi_class_type_infoE"};
    for (std::size_t kind = 0; kind < kNames.size(); ++kind) {
      auto* const* table = static_cast<void* const*>(find_anywhere(kNames[kind]));
      kinds_[kind] = table != nullptr ? table + 2 : static_cast<const void*>(this);
    }
  }

 private:
  enum Kind { kNoBase, kOneBase, kSeveralBases };

  // -1 if the address is no type information of a node's.
  int depth_below_node(const void* address) const {
    constexpr std::size_t kWords = 5;
    constexpr std::uintptr_t kPublicAtStart = 2;
    for (int depth = 0; address != nullptr; ++depth) {
      const auto* type = static_cast<void* const*>(address);
      if (type == nullptr || type < words_.data() ||
          type > words_.data() + words_.size() - kWords ||
          reinterpret_cast<std::uintptr_t>(type) % sizeof(void*) != 0 ||
          std::ranges::count(kinds_, type[0]) == 0)
        return -1;
      if (static_cast<const char*>(type[1]) == kNodeClass) return depth;
      const bool starts_with_base = type[0] == kinds_[kSeveralBases] &&
                                    reinterpret_cast<std::uintptr_t>(type[4]) == kPublicAtStart;
      address = type[0] == kinds_[kOneBase] ? type[2] : starts_with_base ? type[3] : nullptr;
    }
    return -1;
  }

  Module module_;
  std::span<void*> words_;
  std::array<const void*, 3> kinds_{};
};

ClassData find_class_data() {
  ClassData data;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        if (info->dlpi_name == nullptr ||
            std::string_view(info->dlpi_name).find(kCpuPlugin) == std::string_view::npos)
          return 0;
        *static_cast<ClassData*>(found) = ClassData(*info);
        return 1;
      },
      &data);
  data.find_kinds();
  return data;
}

void patch_class(const Module& plugin, void** table) {
  NodeClass& entry = class_with(table);
  if (entry.table == nullptr && ++node_class_count > node_classes.size() / 2) return;
  constexpr std::array<Question, 2> kThunks = {on_stage<Stage::kShapes>, on_stage<Stage::kKernel>};
  for (std::size_t stage = 0; stage < kThunks.size(); ++stage)
    entry.originals[stage] = reinterpret_cast<Question>(table[kStageSlots[stage]]);
  entry.table.store(table, std::memory_order_release);
  for (std::size_t stage = 0; stage < kThunks.size(); ++stage)
    plugin.write_slot(&table[kStageSlots[stage]], reinterpret_cast<void*>(kThunks[stage]));
}

}  // namespace

// A table that has the thunks is not found again, but one of a plugin that was loaded anew is.
void watch_preparations(void (*see)(const void* object, Stage stage)) {
  if (!std::string_view(runtime.version().build).starts_with(kKnownRelease)) return;
  const ClassData data = find_class_data();
  const void* pure = find_anywhere("__cxa_pure_virtual");
  static constinit std::atomic_flag patch_lock;
  const SpinLock lock(patch_lock);
  bool is_known = false;
  data.for_each_table([&](void** table, bool is_base) {
    if (is_base) is_known = pure != nullptr && table[kPureSlot] == pure;
  });
  if (!is_known) return;
  see_stage = see;
  data.for_each_table([&](void** table, bool) { patch_class(data.module(), table); });
}

// A node keeps the handle of its range's name, which the probe gave it.
const Node* node_of(const void* object, const Graph& graph) {
  constexpr std::size_t kSearchedBytes = 1024;
  const auto* words = static_cast<const void* const*>(object) + 1;
  for (const void* word : std::span(words, readable_bytes(words, kSearchedBytes) / sizeof(void*))) {
    const char* name = markers::itt::text_of_handle(word);
    if (const Node* node = name != nullptr ? graph.find(name) : nullptr) return node;
  }
  return nullptr;
}

}  // namespace lmprof::probe::openvino
