// Collects NVIDIA's NVTX: push/pop and start/end ranges, marks, domains and the names of threads.
#include <array>
#include <atomic>
#include <span>

#include "probe/markers/annotations.h"
#include "probe/markers/held_ranges.h"
#include "probe/markers/nvtx_abi.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/names.h"
#include "probe/runtime/system.h"

namespace lmprof::probe::markers::nvtx {
namespace {

// What a push and a pop return when the tool doesn't count their depth.
constexpr int kDepthNotTracked = -2;
constexpr std::uint64_t kKeySalt = 0x6e767478;

// A domain's handle, and a registered string's, is its text in the name table.
using Handle = const char*;

std::atomic<std::uint64_t> last_range = 0;

// A name as UTF-8, from any of the forms in which NVTX's calls give one.
class Text {
 public:
  explicit Text(const char* text) : text_(text) {}
  explicit Text(const wchar_t* wide) { convert(wide); }
  explicit Text(const Attributes* attributes) {
    if (attributes == nullptr || attributes->size < sizeof(Attributes)) return;
    if (attributes->message_type == MessageType::kWide) {
      convert(static_cast<const wchar_t*>(attributes->message));
    } else if (attributes->message_type == MessageType::kAscii ||
               attributes->message_type == MessageType::kRegistered) {
      text_ = static_cast<const char*>(attributes->message);
    }
  }
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;

  const char* get() const { return text_; }

 private:
  // Not wcstombs, which follows the program's locale.
  void convert(const wchar_t* wide) {
    if (wide == nullptr) return;
    char* next = buffer_.data();
    for (; *wide != 0 && next + 5 <= buffer_.data() + buffer_.size(); ++wide) {
      const std::uint32_t code = std::min<std::uint32_t>(*wide, 0x10ffff);
      int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
      *next++ = static_cast<char>(more == 0 ? code : 0xff80U >> more | code >> 6 * more);
      while (more-- > 0) *next++ = static_cast<char>(0x80 | (code >> 6 * more & 0x3f));
    }
    *next = '\0';
    text_ = buffer_.data();
  }

  const char* text_ = nullptr;
  std::array<char, kMaxLabelBytes> buffer_;
};

// Identifies a domain's stack. The address is one past the name's, so that it differs from that of
// an ITT domain of the same name.
const void* stack_of(Handle domain) {
  return domain != nullptr ? static_cast<const void*>(domain + 1) : &last_range;
}

template <class Name>
void mark_in(Handle domain, Name name) {
  mark_moment(Text(name).get(), label_for(domain).name);
}

template <class Name>
std::uint64_t start_in(Handle domain, Name name) {
  const std::uint64_t id = last_range.fetch_add(1, std::memory_order_relaxed) + 1;
  start_range(mix(kKeySalt, id), Text(name).get(), label_for(domain).name);
  return id;
}

void end_in(Handle, std::uint64_t id) { end_range(mix(kKeySalt, id)); }

template <class Name>
int push_in(Handle domain, Name name) {
  push_range(stack_of(domain), Text(name).get(), label_for(domain).name);
  return kDepthNotTracked;
}

int pop_in(Handle domain) {
  pop_range(stack_of(domain));
  return kDepthNotTracked;
}

template <class Name>
Handle create_handle(Name name) {
  const NameId id = label_for(Text(name).get()).name;
  return id != 0 ? text_of(id).data() : nullptr;
}

template <class Name>
Handle register_string(Handle, Name text) {
  return create_handle(text);
}

template <class Name>
void name_os_thread(std::uint32_t tid, Name name) {
  // NVTX's manual once said to pass pthread_self(), and programs still do.
  const bool is_self = tid == static_cast<std::uint32_t>(pthread_self());
  name_thread(is_self ? thread_id() : static_cast<std::int32_t>(tid), Text(name).get());
}

// A function without the domain argument, which calls `Function` with the default domain.
template <auto Function, class... Args>
void* in_default() {
  return reinterpret_cast<void*>(+[](Args... args) { return Function(nullptr, args...); });
}

template <auto Function>
void* address() {
  return reinterpret_cast<void*>(Function);
}

// `functions` are in the table's order, from 1. A null one leaves the call doing nothing.
bool fill(const CallbackTable& callbacks, int module, std::span<void* const> functions) {
  FunctionTable table = nullptr;
  unsigned last = 0;
  if (callbacks.get_module(module, &table, &last) == 0 || table == nullptr) return false;
  for (unsigned id = 1; id <= functions.size() && id <= last; ++id) {
    if (table[id] != nullptr && functions[id - 1] != nullptr) *table[id] = functions[id - 1];
  }
  return true;
}

}  // namespace

bool collect(GetExportTable get_table) {
  const auto* callbacks = static_cast<const CallbackTable*>(get_table(kCallbackTableId));
  if (callbacks == nullptr || callbacks->size < sizeof(CallbackTable)) return false;
  if (const auto* version = static_cast<const VersionTable*>(get_table(kVersionTableId));
      version != nullptr && version->size >= sizeof(VersionTable) &&
      version->set_tool_version != nullptr) {
    version->set_tool_version(kVersion);
  }
  using Full = const Attributes*;
  using Ascii = const char*;
  using Wide = const wchar_t*;
  const std::array<void*, kCoreFunctions> core = {in_default<mark_in<Full>, Full>(),
                                                  in_default<mark_in<Ascii>, Ascii>(),
                                                  in_default<mark_in<Wide>, Wide>(),
                                                  in_default<start_in<Full>, Full>(),
                                                  in_default<start_in<Ascii>, Ascii>(),
                                                  in_default<start_in<Wide>, Wide>(),
                                                  in_default<end_in, std::uint64_t>(),
                                                  in_default<push_in<Full>, Full>(),
                                                  in_default<push_in<Ascii>, Ascii>(),
                                                  in_default<push_in<Wide>, Wide>(),
                                                  in_default<pop_in>(),
                                                  nullptr,  // names of categories
                                                  nullptr,
                                                  address<name_os_thread<Ascii>>(),
                                                  address<name_os_thread<Wide>>()};
  const std::array<void*, kDomainFunctions> with_domains = {address<mark_in<Full>>(),
                                                            address<start_in<Full>>(),
                                                            address<end_in>(),
                                                            address<push_in<Full>>(),
                                                            address<pop_in>(),
                                                            nullptr,  // resources
                                                            nullptr,
                                                            nullptr,  // names of categories
                                                            nullptr,
                                                            address<register_string<Ascii>>(),
                                                            address<register_string<Wide>>(),
                                                            address<create_handle<Ascii>>(),
                                                            address<create_handle<Wide>>()};
  const bool has_core = fill(*callbacks, kCoreModule, core);
  return fill(*callbacks, kDomainModule, with_domains) || has_core;
}

}  // namespace lmprof::probe::markers::nvtx
