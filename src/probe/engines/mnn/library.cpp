// Finds MNN's functions, and tells its release and its kind of std::string.
#include "probe/engines/mnn/library.h"

#include "probe/engines/mnn/symbols.h"
#include "probe/hooks/module.h"

namespace lmprof::probe::mnn {
namespace {

// To admit a release, compare layout.h with its llm.hpp, and with KVMeta, Command, Execution and
// Schedule in its source/core.
bool is_known_release(std::string_view version) {
  return version.starts_with("3.4.") || version.starts_with("3.5.") || version.starts_with("3.6.");
}

// The Llm class may be in libllm, and the rest in libMNN.
template <class Function>
bool bind_nearest(const Module& module, const char* symbol, Function*& function) {
  if (!bind(module, symbol, function))
    function = reinterpret_cast<Function*>(find_anywhere(symbol));
  return function != nullptr;
}

void find_strings(const Module& module, Library& library) {
  struct Kind {
    Strings strings;
    const char* sign;
    const char* destructor;
  };
  constexpr std::array<Kind, 4> kKinds = {{
      {Strings::kOldGnu, symbols::kEncodeOldString, "_ZNSsD1Ev"},
      {Strings::kNewGnu, symbols::kEncodeNewString,
       "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED1Ev"},
      {Strings::kLibcxx, LMPROF_MNN_ENCODE(LMPROF_MNN_LIBCXX),
       "_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEED1Ev"},
      {Strings::kLibcxx, LMPROF_MNN_ENCODE(LMPROF_MNN_ANDROID),
       "_ZNSt6__ndk112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEED1Ev"},
  }};
  for (const Kind& kind : kKinds) {
    if (module.find(kind.sign) == nullptr) continue;
    library.strings = kind.strings;
    bind_nearest(module, kind.destructor, library.free_string);
  }
}

}  // namespace

Library Library::of(const void* llm_function) {
  const Module module = module_containing(llm_function);
  Library library{};
  const char* (*version_of)() = nullptr;
  library.version = bind_nearest(module, "_ZN3MNN10getVersionEv", version_of) ? version_of() : "";
  find_strings(module, library);
  library.is_known =
      is_known_release(library.version) && library.strings != Strings::kUnknown &&
      (bind(module, LMPROF_MNN_LLM("11dump_configEv"), library.dump_config) ||
       bind(module, LMPROF_MNN_LLM("11dump_configB5cxx11Ev"), library.dump_config)) &&
      bind(module, "_ZNK3MNN11Transformer3Llm17getCurrentHistoryEv", library.cached_tokens) &&
      bind_nearest(module, "_ZN3MNN7Express8Variable7getInfoEv", library.info_of) &&
      bind_nearest(
          module,
          "_ZN3MNN7Express8Executor14RuntimeManager7getInfoENS_11Interpreter15SessionInfoCodeEPv",
          library.ask_runtime) &&
      bind_nearest(module, "_ZNK3MNN7Session7getInfoENS_11Interpreter15SessionInfoCodeEPv",
                   library.ask_session) &&
      bind_nearest(module, "_ZNK3MNN7Session15getPipelineInfoEi", library.pipeline_of);
  return library;
}

std::string_view Library::text_in(const ReturnedString& string) const {
  if (strings != Strings::kLibcxx) return string.words[0];
  // The lowest bit says that the text is on the heap. A short one follows the first byte.
  const auto* bytes = reinterpret_cast<const char*>(&string);
  return (bytes[0] & 1) != 0 ? string.words[2] : bytes + 1;
}

}  // namespace lmprof::probe::mnn
