// Copies the hooks in Llm's virtual table to a subclass's, which begins with the same methods.
#include "probe/engines/mnn/subclasses.h"

#include "probe/engines/mnn/symbols.h"
#include "probe/hooks/module.h"
#include "probe/hooks/patcher.h"
#include "probe/runtime/late_start.h"

namespace lmprof::probe::mnn {

void hook_class_of(const Llm* llm, const void* llm_function) {
  // `record --pid` puts back only what the patcher wrote.
  if (starts_late || is_class_hooked(llm)) return;
  const Module module = module_containing(llm_function);
  const std::span table = module.find_bytes(symbols::kLlmTable);
  if (!module.contains(static_cast<void*>(llm->methods))) return;
  constexpr std::size_t kWordsBeforeMethods = 2;
  const auto* words = reinterpret_cast<void* const*>(table.data());
  for (std::size_t word = kWordsBeforeMethods; word < table.size() / sizeof(void*); ++word) {
    void*& method = llm->methods[word - kWordsBeforeMethods];
    if (const Hook* hook = resolve_thunk(words[word]).hook)
      module.write_slot(&method, thunk_for(*hook, method));
  }
}

// The first method is the destructor.
bool is_class_hooked(const Llm* llm) { return resolve_thunk(llm->methods[0]).hook != nullptr; }

}  // namespace lmprof::probe::mnn
