// `record --emit nvtx`: loads the NVTX tool that the environment names, and sends it ranges.
#include <array>

#include "abi/protocol.h"
#include "probe/markers/annotations.h"
#include "probe/markers/emit.h"
#include "probe/markers/emit_tool.h"
#include "probe/markers/nvtx_abi.h"

namespace lmprof::probe::markers {
namespace {

class NvtxTool {
 public:
  void connect();

  void push(NameId name) const {
    const nvtx::Attributes attributes{.version = nvtx::kVersion,
                                      .size = sizeof(nvtx::Attributes),
                                      .message_type = nvtx::MessageType::kAscii,
                                      .message = text_of(name).data()};
    if (works_) call<int>(nvtx::kDomainPush, domain_, &attributes);
  }
  void pop() const {
    if (works_) call<int>(nvtx::kDomainPop, domain_);
  }

 private:
  // NVTX groups its functions into modules, and a tool may fill in the table of any of them.
  struct Module {
    std::array<void*, 64> functions;
    std::array<void**, 64> table;
  };

  static int get_module(int id, nvtx::FunctionTable* table, unsigned* last);
  static const void* get_table(std::uint32_t id);

  void* function(unsigned id) const { return modules_[nvtx::kDomainModule].functions[id]; }
  template <class Result, class... Args>
  Result call(unsigned id, Args... args) const {
    return reinterpret_cast<Result (*)(Args...)>(function(id))(args...);
  }

  std::array<Module, 7> modules_;
  void* domain_;
  bool works_;
};

NvtxTool nvtx_tool;

int NvtxTool::get_module(int id, nvtx::FunctionTable* table, unsigned* last) {
  if (id <= 0 || id >= std::ssize(nvtx_tool.modules_)) return 0;
  Module& module = nvtx_tool.modules_[id];
  for (std::size_t place = 1; place < module.table.size(); ++place)
    module.table[place] = &module.functions[place];
  if (table != nullptr) *table = module.table.data();
  if (last != nullptr) *last = module.table.size() - 1;
  return 1;
}

const void* NvtxTool::get_table(std::uint32_t id) {
  static constexpr nvtx::CallbackTable kCallbacks{sizeof(kCallbacks), get_module};
  static constexpr nvtx::VersionTable kVersion{sizeof(kVersion), nvtx::kVersion, 0,
                                               [](std::uint32_t) {}};
  if (id == nvtx::kCallbackTableId) return &kCallbacks;
  return id == nvtx::kVersionTableId ? &kVersion : nullptr;
}

void NvtxTool::connect() {
  void* library = load_tool(abi::kNvtxVariable);
  if (library == nullptr) return;
  const auto initialize =
      reinterpret_cast<int (*)(nvtx::GetExportTable)>(dlsym(library, "InitializeInjectionNvtx2"));
  if (initialize == nullptr) return note_tool_failure(abi::kNvtxVariable, dlerror());
  works_ = initialize(get_table) != 0 && function(nvtx::kDomainCreate) != nullptr &&
           function(nvtx::kDomainPush) != nullptr && function(nvtx::kDomainPop) != nullptr;
  if (!works_)
    return note_tool_failure(abi::kNvtxVariable, "it does not take NVTX's ranges in domains");
  domain_ = call<void*>(nvtx::kDomainCreate, kDomainName);
}

}  // namespace

constinit const Mirror kNvtxMirror = mirror_for<nvtx_tool>();

}  // namespace lmprof::probe::markers
