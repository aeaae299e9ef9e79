// Keeps the processes' address spaces up to date, unwinds each sample, and puts Python's functions
// in the place of the interpreter's.
#include "record/samples/stack_collector.h"

#include "abi/clock.h"
#include "record/common/process_maps.h"
#include "record/common/process_tree.h"
#include "record/samples/unwinder.h"
#include "sensors/files.h"

namespace lmprof::record {
namespace {

// A Python stack that is read later than this after its sample says too little about it.
constexpr std::uint64_t kLatestPythonReadNs = 20'000'000;

bool is_in_a_file(std::string_view path) {
  return path == "[vdso]" || (path.starts_with('/') && !path.starts_with("//anon") &&
                              !path.starts_with("/memfd:") && !path.starts_with("/dev/"));
}

// The hooks between a program and its engine are not part of the program's stack. A sample that
// falls into one does show what the probe costs.
void hide_hooks(std::vector<const Function*>& stack, const Function* probe) {
  stack.erase(std::remove(stack.begin() + 1, stack.end(), probe), stack.end());
}

// CPython's collector is the one piece of the interpreter whose time no line of Python explains.
bool is_of_garbage_collector(std::string_view name) {
  return name.starts_with("gc_collect") || name.starts_with("visit_") ||
         name.ends_with("_traverse") || name.ends_with("_unreachable");
}

}  // namespace

void StackCollector::add(const perf::Record& record) {
  std::visit([this](const auto& value) { on(value); }, record);
}

bool StackCollector::follows_python() const {
  return std::ranges::any_of(processes_,
                             [](const auto& entry) { return entry.second.python.has_value(); });
}

// A process is unknown if it was already running, or after records were lost. /proc then has its
// mappings.
StackCollector::Process& StackCollector::process_of(int pid) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  if (!is_new || !sensors::proc_shows_own_namespace()) return entry->second;
  for (const ProcessMapping& found : mappings_of(pid)) {
    if (!found.is_code) continue;
    map_code(entry->second,
             {pid, found.begin, found.end - found.begin, found.offset, found.inode, found.path});
  }
  return entry->second;
}

const std::string& StackCollector::name_of(int tid) {
  const auto [entry, is_new] = thread_names_.try_emplace(tid);
  if (is_new && sensors::proc_shows_own_namespace())
    entry->second = sensors::text_or_empty(folder_of_process(tid) / "comm");
  return entry->second;
}

void StackCollector::map_code(Process& process, const perf::CodeMapped& mapped) {
  std::shared_ptr<Binary> binary;
  if (is_in_a_file(mapped.path)) {
    std::shared_ptr<Binary>& known = binaries_[{std::string(mapped.path), mapped.inode}];
    // `cp` puts another program into the same inode.
    if (!known || known->was_rewritten()) known = std::make_shared<Binary>(mapped, functions_);
    binary = known;
  }
  AddressSpace::Mapping& mapping =
      process.space.add({mapped.address, mapped.bytes, mapped.offset, binary});
  if (!binary ||
      (!binary->name().starts_with("python") && !binary->name().starts_with("libpython")))
    return;
  const symbols::ElfImage* image = binary->image(mapped.pid);
  if (auto python =
          image != nullptr ? PythonStacks::find(*image, mapping.bias(mapped.pid)) : std::nullopt) {
    process.python = std::move(python);
    process.interpreter = binary->name();
  }
}

// Each open binary holds a descriptor, of which a process may have as few as 1,024.
void StackCollector::limit_binaries() {
  constexpr std::ptrdiff_t kMaxOpen = 200;
  constexpr std::size_t kMaxKept = 4096;
  const auto open =
      std::ranges::count_if(binaries_, [](const auto& entry) { return entry.second->is_open(); });
  if (open <= kMaxOpen && binaries_.size() <= kMaxKept) return;
  std::erase_if(binaries_, [](const auto& entry) { return entry.second.use_count() == 1; });
  if (open <= kMaxOpen) return;
  for (const auto& [key, binary] : binaries_) binary->close();
}

// The native functions that Python called, and then the Python functions in place of all the rest.
std::vector<const Function*> StackCollector::python_stack_of(const perf::Sample& sample,
                                                             Process& process) {
  std::vector<const Function*> stack =
      unwind(sample, process.space, functions_, process.interpreter);
  const bool has_interpreter = stack.back()->module == process.interpreter;
  if (!has_interpreter && stack.back() != functions_.unknown_callers) return stack;
  const bool is_late = abi::monotonic_ns() - sample.monotonic_ns > kLatestPythonReadNs;
  if (is_late && !has_interpreter) return stack;
  const std::vector<const Function*> frames =
      is_late ? std::vector{functions_.unread_python}
              : process.python->read(sample.pid, sample.tid, functions_);
  if (frames.empty()) return unwind(sample, process.space, functions_);
  const bool collects = has_interpreter && is_of_garbage_collector(stack.back()->name);
  if (has_interpreter) stack.pop_back();
  if (collects) stack.push_back(functions_.garbage_collector);
  stack.insert(stack.end(), frames.begin(), frames.end());
  return stack;
}

void StackCollector::on(const perf::Sample& sample) {
  Process& process = process_of(sample.pid);
  std::vector<const Function*> stack =
      process.python ? python_stack_of(sample, process) : unwind(sample, process.space, functions_);
  hide_hooks(stack, functions_.probe);
  stacks_.push_back({sample.pid, sample.tid, name_of(sample.pid), name_of(sample.tid),
                     sample.monotonic_ns, std::move(stack)});
  if (++sample_count_ % 64 == 0) limit_binaries();
}

void StackCollector::sample_if_asleep(int pid, int tid) {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return;
  std::optional<PythonStacks>& python = process->second.python;
  if (!python) return;
  const std::uint64_t waited_ns = sleep_.take_if_asleep(tid);
  if (waited_ns == 0) return;
  const std::uint64_t now_ns = abi::monotonic_ns();
  std::vector<const Function*> stack = python->read(pid, tid, functions_);
  if (!stack.empty())
    stacks_.push_back({pid, tid, name_of(pid), name_of(tid), now_ns, std::move(stack), waited_ns});
}

void StackCollector::on(const perf::Named& named) {
  thread_names_[named.tid] = named.name;
  if (named.is_exec) processes_[named.pid] = {};
}

void StackCollector::on(const perf::Forked& forked) {
  thread_names_[forked.tid] = name_of(forked.parent_tid);
  if (forked.pid != forked.parent_pid) processes_[forked.pid] = process_of(forked.parent_pid);
}

void StackCollector::on(const perf::Exited& exited) {
  thread_names_.erase(exited.tid);
  const auto process = processes_.find(exited.pid);
  if (process == processes_.end()) return;
  if (process->second.python) process->second.python->forget_thread(exited.tid);
  if (exited.tid == exited.pid) processes_.erase(process);
}

// Any of the lost records may have changed a process, so all are read anew.
void StackCollector::on(const perf::Lost& lost) {
  lost_records_ += lost.records;
  processes_.clear();
  thread_names_.clear();
}

}  // namespace lmprof::record
