#include "probe/markers/emit.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "abi/protocol.h"
#include "probe/markers/collectors.h"
#include "probe/markers/itt_abi.h"
#include "probe/markers/nvtx_abi.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/mirror.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::markers {
namespace {

constexpr char kDomainName[] = "lmprof";

pthread_once_t is_connected = PTHREAD_ONCE_INIT;

void explain(const char* variable, const char* cause) {
  std::array<char, 512> text{};
  std::snprintf(text.data(), text.size(), "Nothing was emitted. Check the tool that %s names: %s.",
                variable, cause);
  note(text.data());
}

void* load_tool(const char* variable) {
  const char* path = std::getenv(variable);
  void* library = path != nullptr ? dlopen(path, RTLD_LAZY) : nullptr;
  if (library == nullptr) explain(variable, path != nullptr ? dlerror() : "the program unset it");
  return library;
}

class IttTool {
 public:
  void connect() {
    void* library = load_tool(abi::kIttVariable);
    if (library == nullptr) return;
    const auto function = [](const char* name, auto& pointer) {
      return itt::Function{name, reinterpret_cast<void**>(&pointer), nullptr, nullptr,
                           itt::kStructureGroup};
    };
    functions_ = {function("__itt_domain_create", create_domain_),
                  function("__itt_string_handle_create", create_string_),
                  function("__itt_task_begin", begin_), function("__itt_task_end", end_)};
    if (void* initialize = dlsym(library, "__itt_api_init")) {
      hand_over(library, reinterpret_cast<itt::Initialize>(initialize));
    } else {
      // An older collector only exports the functions.
      for (const itt::Function& one : std::span(functions_).first<4>())
        *one.pointer = dlsym(library, one.name);
      dlerror();
    }
    if (create_domain_ != nullptr && create_string_ != nullptr && begin_ != nullptr &&
        end_ != nullptr) {
      domain_ = create_domain_(kDomainName);
    }
    if (domain_ == nullptr) explain(abi::kIttVariable, "it does not take ITT's tasks");
  }

  void push(NameId name) {
    if (domain_ != nullptr && domain_->is_enabled != 0) begin_(domain_, {}, {}, string_for(name));
  }
  void pop() const {
    if (domain_ != nullptr && domain_->is_enabled != 0) end_(domain_);
  }

 private:
  struct KnownString {
    std::atomic<NameId> name;
    std::atomic<itt::String*> string;
  };

  void hand_over(void* library, itt::Initialize initialize) {
    itt::Globals& globals = padded_.globals;
    globals = {.magic = itt::kMagic,
               .version = {3, 26, 0},
               .has_mutex = 1,
               .collector = library,
               .functions = functions_.data()};
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&globals.mutex, &recursive);
    initialize(&globals, -1);
    globals.is_initialized = 1;
  }

  // A tool searches a list under a lock for each string that it is asked to make.
  itt::String* string_for(NameId name) {
    for (std::size_t step = 0; step < 16; ++step) {
      KnownString& known = strings_[(name + step) % strings_.size()];
      NameId found = 0;
      if (known.name.compare_exchange_strong(found, name))
        return known.string = create_string_(text_of(name).data());
      if (found == name && known.string != nullptr) return known.string;
    }
    return create_string_(text_of(name).data());
  }

  struct {
    itt::Globals globals;
    std::array<void*, 16> later_fields;
  } padded_{};
  std::array<itt::Function, 5> functions_{};
  itt::Domain* (*create_domain_)(const char*){};
  itt::String* (*create_string_)(const char*){};
  void (*begin_)(const itt::Domain*, itt::RangeId, itt::RangeId, itt::String*){};
  void (*end_)(const itt::Domain*){};
  const itt::Domain* domain_{};
  std::array<KnownString, 4096> strings_{};
};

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
  // A tool may fill in every module that the headers have.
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

constinit IttTool itt_tool;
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
  if (initialize == nullptr) return explain(abi::kNvtxVariable, dlerror());
  works_ = initialize(get_table) != 0 && function(nvtx::kDomainCreate) != nullptr &&
           function(nvtx::kDomainPush) != nullptr && function(nvtx::kDomainPop) != nullptr;
  if (!works_) return explain(abi::kNvtxVariable, "it does not take NVTX's ranges in domains");
  domain_ = call<void*>(nvtx::kDomainCreate, kDomainName);
}

template <auto& Tool>
constexpr Mirror kMirror{[](NameId name) {
                           const KeepErrno keep_errno;
                           pthread_once(&is_connected, [] { Tool.connect(); });
                           Tool.push(name);
                         },
                         [] {
                           const KeepErrno keep_errno;
                           Tool.pop();
                         }};

}  // namespace

void start_emitting() {
  if (session().emit == abi::Emit::kItt) mirror = &kMirror<itt_tool>;
  if (session().emit == abi::Emit::kNvtx) mirror = &kMirror<nvtx_tool>;
}

}  // namespace lmprof::probe::markers
