// `record --emit itt`: loads the ITT collector that the environment names, and sends it tasks.
#include <array>
#include <span>

#include "abi/protocol.h"
#include "probe/markers/emit.h"
#include "probe/markers/emit_tool.h"
#include "probe/markers/itt_abi.h"

namespace lmprof::probe::markers {
namespace {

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
    if (domain_ == nullptr) note_tool_failure(abi::kIttVariable, "it does not take ITT's tasks");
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

  // The tool's handle for a name. Handles are cached here, because the tool searches a list under a
  // lock for each one that it is asked to make.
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

constinit IttTool itt_tool;

}  // namespace

constinit const Mirror kIttMirror = mirror_for<itt_tool>();

}  // namespace lmprof::probe::markers
