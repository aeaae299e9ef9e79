// Collects Intel's ITT: tasks, regions, frames, events and the names of threads.
#include <cstdio>
#include <cstring>
#include <string_view>

#include "probe/markers/annotations.h"
#include "probe/markers/held_ranges.h"
#include "probe/markers/itt_abi.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/names.h"
#include "probe/runtime/system.h"

namespace lmprof::probe::markers::itt {
namespace {

// The structs that are handed to the program, indexed by Label::number. Threads that race to make
// one store the same values.
std::array<Domain, kMaxLabels> domains;
std::array<String, kMaxLabels> strings;

// Each sort of range has ids of its own.
enum Sort : std::uint64_t { kTask = 1, kRegion, kFrame, kEvent };

const char* stored_text(const Label& label) { return text_of(label.name).data(); }

Domain* create_domain(const char* name) {
  const Label label = label_for(name);
  if (label.name == 0) return nullptr;
  Domain& domain = domains[label.number];
  if (__atomic_load_n(&domain.name, __ATOMIC_ACQUIRE) == nullptr) {
    __atomic_store_n(&domain.is_enabled, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&domain.name, stored_text(label), __ATOMIC_RELEASE);
  }
  return &domain;
}

String* create_string(const char* text) {
  const Label label = label_for(text);
  if (label.name == 0) return nullptr;
  __atomic_store_n(&strings[label.number].text, stored_text(label), __ATOMIC_RELAXED);
  return &strings[label.number];
}

const char* text_in(const String* string) { return string != nullptr ? string->text : nullptr; }
NameId name_of(const Domain* domain) {
  return domain != nullptr ? label_for(domain->name).name : 0;
}

std::uint64_t key_of(Sort sort, const Domain* domain, const RangeId& id) {
  return mix(mix(mix(mix(sort, name_of(domain)), id.first), id.second), id.third);
}

// Identifies a domain's stack by its name and not by its struct. One name may have two structs: one
// that ITT's static library made before the probe was there, and the probe's.
const void* stack_of(NameId domain) { return text_of(domain).data(); }

const TaskReader* reader_of(const Domain* domain) {
  return domain != nullptr ? static_cast<const TaskReader*>(
                                 __atomic_load_n(&domain->extra_pointer, __ATOMIC_ACQUIRE))
                           : nullptr;
}

void begin_named_task(const Domain* domain, const char* name) {
  const NameId domain_name = name_of(domain);
  push_range(stack_of(domain_name), name, domain_name);
}

void begin_task(const Domain* domain, RangeId, RangeId, const String* name) {
  if (const TaskReader* reader = reader_of(domain)) return reader->begin(text_in(name));
  begin_named_task(domain, text_in(name));
}

void begin_function_task(const Domain* domain, RangeId, RangeId, void* function) {
  if (const TaskReader* reader = reader_of(domain)) return reader->begin(nullptr);
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "function %p", function);
  begin_named_task(domain, name.data());
}

void end_task(const Domain* domain) {
  if (const TaskReader* reader = reader_of(domain)) return reader->end();
  pop_range(stack_of(name_of(domain)));
}

template <Sort kSort>
void begin_with_id(const Domain* domain, RangeId id, RangeId, const String* name) {
  start_range(key_of(kSort, domain, id), text_in(name), name_of(domain));
}

template <Sort kSort>
void end_with_id(const Domain* domain, RangeId id) {
  end_range(key_of(kSort, domain, id));
}

// A frame is named after its domain.
void begin_frame(const Domain* domain, const RangeId* id) {
  start_range(key_of(kFrame, domain, id != nullptr ? *id : RangeId{}),
              domain != nullptr ? domain->name : nullptr, name_of(domain));
}

void end_frame(const Domain* domain, const RangeId* id) {
  end_with_id<kFrame>(domain, id != nullptr ? *id : RangeId{});
}

int create_event(const char* name, int length) {
  if (name == nullptr || length <= 0) return 0;
  const Label label = label_for({name, strnlen(name, static_cast<std::size_t>(length))});
  if (label.name == 0) return 0;
  create_string(stored_text(label));
  return static_cast<int>(label.number) + 1;
}

std::uint64_t key_of(int event) {
  return mix(mix(kEvent, static_cast<std::uint64_t>(event)),
             static_cast<std::uint64_t>(pthread_self()));
}

int start_event(int event) {
  const auto number = static_cast<std::size_t>(event) - 1;
  start_range(key_of(event), number < strings.size() ? strings[number].text : nullptr, 0);
  return 0;
}

int end_event(int event) {
  end_range(key_of(event));
  return 0;
}

void mark(const Domain* domain, RangeId, const String* name, int) {
  mark_moment(text_in(name), name_of(domain));
}

void name_this_thread(const char* name) { name_thread(thread_id(), name); }
void begin_on_own_clock() { count_dropped(abi::Dropped::kOwnClock); }

void* function_for(std::string_view name) {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  const std::pair<std::string_view, void*> functions[] = {
      {"__itt_domain_create", address(create_domain)},
      {"__itt_string_handle_create", address(create_string)},
      {"__itt_thread_set_name", address(name_this_thread)},
      {"__itt_task_begin", address(begin_task)},
      {"__itt_task_begin_fn", address(begin_function_task)},
      {"__itt_task_end", address(end_task)},
      {"__itt_task_begin_overlapped", address(begin_with_id<kTask>)},
      {"__itt_task_end_overlapped", address(end_with_id<kTask>)},
      {"__itt_region_begin", address(begin_with_id<kRegion>)},
      {"__itt_region_end", address(end_with_id<kRegion>)},
      {"__itt_frame_begin_v3", address(begin_frame)},
      {"__itt_frame_end_v3", address(end_frame)},
      {"__itt_event_create", address(create_event)},
      {"__itt_event_start", address(start_event)},
      {"__itt_event_end", address(end_event)},
      {"__itt_marker", address(mark)},
      {"__itt_task_begin_ex", address(begin_on_own_clock)},
      {"__itt_task_begin_fn_ex", address(begin_on_own_clock)},
      {"__itt_task_begin_overlapped_ex", address(begin_on_own_clock)},
  };
  for (const auto& [known, function] : functions) {
    if (known == name) return function;
  }
  return nullptr;
}

}  // namespace

Domain* divert_domain(const char* name, const TaskReader& reader) {
  // Names beyond the limit share one domain.
  Domain* domain = label_for(name).number != 0 ? create_domain(name) : nullptr;
  if (domain != nullptr)
    __atomic_store_n(&domain->extra_pointer, const_cast<TaskReader*>(&reader), __ATOMIC_RELEASE);
  return domain;
}

void switch_domain(Domain* domain, bool is_on) {
  if (domain != nullptr) __atomic_store_n(&domain->is_enabled, is_on ? 1 : 0, __ATOMIC_RELAXED);
}

const char* text_of_handle(const void* address) {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(strings.data());
  if (offset >= sizeof(strings) || offset % sizeof(String) != 0) return nullptr;
  return strings[offset / sizeof(String)].text;
}

void collect(Globals& globals, int groups, bool is_recording) {
  if (globals.magic != kMagic) return;
  for (Function* function = globals.functions; function->name != nullptr; ++function) {
    // Functions that the probe doesn't implement stay off. Runtimes such as OpenMP's then skip the
    // work of calling them.
    void* own =
        is_recording && (function->group & groups) != 0 ? function_for(function->name) : nullptr;
    *function->pointer = own != nullptr ? own : function->if_unsupported;
  }
  if (!is_recording) return;
  for (Domain* domain = globals.domains; domain != nullptr; domain = domain->next)
    domain->is_enabled = 1;
}

}  // namespace lmprof::probe::markers::itt
