// Opens a cpu-clock event for each CPU, and parses the records of `man 2 perf_event_open`.
#include "record/samples/perf_rings.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <queue>
#include <sstream>

#include "abi/clock.h"
#include "record/common/process_tree.h"
#include "sensors/files.h"

namespace lmprof::record {
namespace {

// Each sample takes this much of a ring, though the kernel copies only what the stack has.
constexpr std::size_t kLargestStackCopy = 32 << 10;
constexpr std::size_t kSmallestStackCopy = 8 << 10;
constexpr std::size_t kFewestSamplesInARing = 8;

// Enough for half a second, if possible.
//
// The kernel counts the rings as memory that the user has locked, and so does io_uring. Half of
// `ulimit -l` is therefore left to the user's programs. A limit of under a megabyte is too small
// for those to rely on, and the kernel allows half a megabyte for each CPU whatever the limit.
std::size_t wanted_ring_bytes(std::chrono::nanoseconds period, std::size_t cpus) {
  const auto samples = static_cast<std::size_t>(std::chrono::milliseconds(500) / period);
  const std::size_t bytes =
      std::bit_ceil(std::clamp<std::size_t>(samples, 32, 256)) * kLargestStackCopy;
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (geteuid() == 0 || limit.rlim_cur < 1 << 20) return bytes;
  return std::bit_floor(std::min<std::size_t>(bytes, limit.rlim_cur / 2 / cpus));
}

[[noreturn]] void refuse_rings() {
  throw SamplingRefused("too little memory may be locked for the kernel's rings",
                        "raise `ulimit -l`, or end other profilers");
}

perf_event_attr sampling_attributes(std::chrono::nanoseconds period, std::size_t stack_bytes) {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  // Unlike the processor's counters, this clock is in every virtual machine too.
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = period.count();
  attributes.sample_type =
      PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = kPerfRegisterMask;
  attributes.sample_stack_user = stack_bytes;
  // Off in this thread. A child inherits the event, and the child's exec switches it on.
  attributes.disabled = attributes.inherit = attributes.enable_on_exec = 1;
  // Samples in the kernel need privileges.
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.wakeup_events = 1;
  return attributes;
}

[[noreturn]] void refuse_sampling(int error) {
  if (error == EMFILE) throw SamplingRefused("it takes many descriptors", "raise `ulimit -n`");
  if (error != EACCES && error != EPERM) {
    throw SamplingRefused(std::string("perf_event_open failed: ") + std::strerror(error),
                          "use a kernel that was built with CONFIG_PERF_EVENTS");
  }
  throw SamplingRefused(
      "perf_event_open is not allowed",
      "sudo sysctl kernel.perf_event_paranoid=2; in Docker, also --cap-add PERFMON; on Android, "
      "adb shell setprop security.perf_harden 0");
}

posix::Descriptor open_event(perf_event_attr& attributes, int tid, int cpu) {
  return posix::Descriptor(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::int64_t monotonic_offset_ns() {
  std::istringstream offsets(sensors::text_or_empty("/proc/self/timens_offsets"));
  std::string clock;
  std::int64_t seconds = 0;
  std::int64_t ns = 0;
  offsets >> clock >> seconds >> ns;
  return seconds * 1'000'000'000 + ns;
}

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

// Takes a record's fields one after another.
class Fields {
 public:
  explicit Fields(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> bytes(std::size_t count) {
    const std::span<const std::byte> taken = rest_.first(std::min(count, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  template <class Value>
  Value next() {
    Value value{};
    const std::span<const std::byte> taken = bytes(sizeof(value));
    std::memcpy(&value, taken.data(), taken.size());
    return value;
  }
  int id() { return next<int>(); }
  std::uint64_t word() { return next<std::uint64_t>(); }
  std::string_view text() const {
    const auto* start = reinterpret_cast<const char*>(rest_.data());
    return {start, strnlen(start, rest_.size())};
  }

 private:
  std::span<const std::byte> rest_;
};

perf::Sample parse_sample(Fields& fields, std::int64_t clock_offset_ns) {
  perf::Sample sample{fields.id(), fields.id(), fields.word() + clock_offset_ns};
  const std::uint64_t abi = fields.word();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return sample;
  for (const int number : kPerfRegisterOrder) sample.registers[number] = fields.word();
  const std::span<const std::byte> space = fields.bytes(fields.word());
  if (abi == PERF_SAMPLE_REGS_ABI_64 && !space.empty())
    sample.stack = space.first(std::min<std::size_t>(fields.word(), space.size()));
  return sample;
}

std::optional<perf::Record> parse_record(std::span<const std::byte> bytes,
                                         std::int64_t clock_offset_ns) {
  Fields fields(bytes);
  const auto header = fields.next<perf_event_header>();
  switch (header.type) {
    case PERF_RECORD_SAMPLE:
      return parse_sample(fields, clock_offset_ns);
    case PERF_RECORD_MMAP2: {
      perf::CodeMapped mapped{.pid = fields.id()};
      fields.id();
      for (std::uint64_t* word : {&mapped.address, &mapped.bytes, &mapped.offset})
        *word = fields.word();
      fields.word();  // the device
      mapped.inode = fields.word();
      fields.bytes(16);  // the inode's generation, the protection and the flags
      mapped.path = fields.text();
      return mapped;
    }
    case PERF_RECORD_COMM:
      return perf::Named{fields.id(), fields.id(), fields.text(),
                         (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
    case PERF_RECORD_FORK:
      return perf::Forked{fields.id(), fields.id(), fields.id(), fields.id()};
    case PERF_RECORD_EXIT: {
      const perf::Forked ids{fields.id(), fields.id(), fields.id(), fields.id()};
      return perf::Exited{ids.pid, ids.tid};
    }
    case PERF_RECORD_LOST:
      fields.word();
      return perf::Lost{fields.word()};
  }
  return std::nullopt;
}

}  // namespace

void PerfRings::Unmapper::operator()(std::byte* memory) const { munmap(memory, bytes); }

PerfRings::PerfRings(std::chrono::nanoseconds period)
    : period_(period), clock_offset_ns_(monotonic_offset_ns()) {
  std::vector<int> cpus =
      sensors::parse_cpu_list(sensors::text_or_empty("/sys/devices/system/cpu/present"));
  if (cpus.empty()) throw SamplingRefused("the CPUs could not be listed", "mount /sys");
  ring_bytes_ = wanted_ring_bytes(period, cpus.size());
  stack_bytes_ = std::min(kLargestStackCopy, ring_bytes_ / kFewestSamplesInARing);
  if (stack_bytes_ < kSmallestStackCopy) refuse_rings();
  perf_event_attr attributes = sampling_attributes(period, stack_bytes_);
  // An inherited event can have a ring only if it is bound to one CPU.
  for (const int cpu : cpus) {
    posix::Descriptor event = open_event(attributes, 0, cpu);
    if (!event.is_open()) refuse_sampling(errno);
    rings_.push_back({std::move(event), cpu});
  }
  for (; !map_rings(); ring_bytes_ /= 2) {
    if (ring_bytes_ <= kFewestSamplesInARing * stack_bytes_) refuse_rings();
  }
}

// The threads are listed once. One that starts later inherits its events, and would count twice.
void PerfRings::add_process(int pid) {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  perf_event_attr attributes = sampling_attributes(period_, stack_bytes_);
  attributes.disabled = attributes.enable_on_exec = 0;
  for (const pid_t tid : threads_of(pid)) {
    for (const Ring& ring : rings_) {
      posix::Descriptor event = open_event(attributes, tid, ring.cpu);
      // The thread has ended or is another user's, or the CPU is offline.
      if (!event.is_open() && (errno == ESRCH || errno == EACCES || errno == ENODEV)) continue;
      if (!event.is_open() || ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring.event.get()) != 0)
        refuse_sampling(errno);
      thread_events_.push_back(std::move(event));
    }
  }
}

bool PerfRings::map_rings() {
  for (Ring& ring : rings_) ring.memory.reset();
  const std::size_t bytes = page_bytes() + ring_bytes_;
  return std::ranges::all_of(rings_, [&](Ring& ring) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring.event.get(), 0);
    if (memory != MAP_FAILED) ring.memory = {static_cast<std::byte*>(memory), Unmapper{bytes}};
    return memory != MAP_FAILED;
  });
}

std::vector<int> PerfRings::descriptors() const {
  std::vector<int> all;
  all.reserve(rings_.size());
  for (const Ring& ring : rings_) all.push_back(ring.event.get());
  return all;
}

std::chrono::nanoseconds PerfRings::time_to_fill() const {
  return period_ * static_cast<int>(ring_bytes_ / stack_bytes_ - 1);
}

void PerfRings::copy_out(const Ring& ring, std::uint64_t position, void* target,
                         std::size_t bytes) const {
  const std::byte* records = ring.memory.get() + page_bytes();
  const std::size_t start = position % ring_bytes_;
  const std::size_t before_end = std::min(bytes, ring_bytes_ - start);
  std::memcpy(target, records + start, before_end);
  std::memcpy(static_cast<std::byte*>(target) + before_end, records, bytes - before_end);
}

std::optional<std::uint64_t> PerfRings::time_of_next(const Ring& ring) const {
  const auto* control = reinterpret_cast<const perf_event_mmap_page*>(ring.memory.get());
  const std::uint64_t tail = control->data_tail;
  if (__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) == tail) return std::nullopt;
  perf_event_header header{};
  copy_out(ring, tail, &header, sizeof(header));
  // A sample's time follows its ids. Any other record ends with its time.
  std::uint64_t ns = 0;
  copy_out(ring, tail + (header.type == PERF_RECORD_SAMPLE ? 16 : header.size - sizeof(ns)), &ns,
           sizeof(ns));
  return ns + clock_offset_ns_;
}

void PerfRings::take_next(const Ring& ring, const std::function<void(const perf::Record&)>& take) {
  auto* control = reinterpret_cast<perf_event_mmap_page*>(ring.memory.get());
  const std::uint64_t tail = control->data_tail;
  perf_event_header header{};
  copy_out(ring, tail, &header, sizeof(header));
  const std::byte* start = ring.memory.get() + page_bytes() + tail % ring_bytes_;
  if (tail % ring_bytes_ + header.size > ring_bytes_) {
    joined_.resize(header.size);
    copy_out(ring, tail, joined_.data(), header.size);
    start = joined_.data();
  }
  if (const auto record = parse_record({start, header.size}, clock_offset_ns_)) take(*record);
  __atomic_store_n(&control->data_tail, tail + header.size, __ATOMIC_RELEASE);
}

// Later records are left for the next call. One of them could be a sample in code whose mapping is
// about to be written to a ring that has been looked at already.
void PerfRings::read(const std::function<void(const perf::Record&)>& take) {
  const std::uint64_t now_ns = abi::monotonic_ns();
  using Next = std::pair<std::uint64_t, const Ring*>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  const auto enqueue = [&](const Ring& ring) {
    if (const auto ns = time_of_next(ring); ns && *ns <= now_ns) queue.emplace(*ns, &ring);
  };
  for (const Ring& ring : rings_) enqueue(ring);
  while (!queue.empty()) {
    const Ring& ring = *queue.top().second;
    queue.pop();
    take_next(ring, take);
    enqueue(ring);
  }
}

}  // namespace lmprof::record
