// The experiment that duplicates an OpenCL kernel. After the program has launched the
// kernel, it launches it many more times on copies of its buffers. The time that this adds to the
// wait for the queue, divided by the launches, is the kernel's.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "probe/runtime/bridge.h"
#include "probe/validation/experiment.h"
#include "probe/validation/opencl_calls.h"

namespace lmprof::probe::validation {
namespace {

constexpr std::uint64_t kCopiesNs = 40'000'000;
constexpr std::size_t kMaxSamplesARun = 12;
constexpr std::size_t kMaxBytes = std::size_t{1} << 30;

struct Program {
  std::recursive_mutex lock;
  std::set<cl_mem> buffers;
  // Each kernel's arguments, by index. An argument is nullopt if it points into shared virtual
  // memory.
  std::map<cl_kernel, std::map<cl_uint, std::optional<std::string>>> arguments;
  std::map<std::size_t, std::size_t> launches;  // of each wanted kernel
  const char* obstacle = nullptr;               // why no kernel can be duplicated, if so
};

Program& program() {
  static auto* const kProgram = new Program;
  return *kProgram;
}

bool is_mapped(std::uintptr_t address) {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  return msync(reinterpret_cast<void*>(address / page * page), 1, MS_ASYNC) == 0;
}

// Points a kernel's arguments at copies of its buffers, and restores them when destroyed.
class KernelReplay {
 public:
  KernelReplay(const Module& driver, cl_command_queue queue, cl_kernel kernel)
      : driver_(driver), queue_(queue), kernel_(kernel) {}
  KernelReplay(const KernelReplay&) = delete;
  KernelReplay& operator=(const KernelReplay&) = delete;
  ~KernelReplay() {
    if (copies_.empty()) return;
    finish_(queue_);
    for (const auto& [index, buffer] : replaced_)
      set_argument_(kernel_, index, sizeof(cl_mem), &buffer);
    for (const auto& [buffer, copy] : copies_) release_(copy);
  }

  void replace_buffers() {
    cl_uint count = 0;
    check(LMPROF_DRIVER(clGetKernelInfo)(kernel_, CL_KERNEL_NUM_ARGS, sizeof(count), &count,
                                         nullptr));
    if ((queue_info<cl_command_queue_properties>(CL_QUEUE_PROPERTIES) &
         CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
      throw Refusal{"its queue runs kernels side by side"};
    for (cl_uint index = 0; index < count; ++index) {
      const std::optional<std::string>& value = program().arguments[kernel_][index];
      if (!value) throw Refusal{"it has an argument that can't be copied"};
      if (value->size() != sizeof(cl_mem)) continue;
      cl_mem buffer = nullptr;
      std::memcpy(static_cast<void*>(&buffer), value->data(), sizeof(cl_mem));
      if (!is_mapped(reinterpret_cast<std::uintptr_t>(buffer))) continue;  // a number
      if (!program().buffers.contains(buffer) ||
          buffer_info<cl_mem_object_type>(buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER)
        throw Refusal{"it takes an image, or another object that is no buffer"};
      if (!copies_.contains(buffer)) add_copy(buffer);
      replaced_[index] = buffer;
      check(set_argument_(kernel_, index, sizeof(cl_mem), &copies_[buffer]));
    }
  }

  bool copies_are_unchanged() const {
    return std::all_of(copies_.begin(), copies_.end(), [&](const auto& pair) {
      const auto size = buffer_info<std::size_t>(pair.first, CL_MEM_SIZE);
      return read(pair.first, size) == read(pair.second, size);
    });
  }

  void finish() const { check(finish_(queue_)); }

 private:
  template <class Value>
  Value queue_info(cl_command_queue_info what) const {
    Value value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer
    check(LMPROF_DRIVER(clGetCommandQueueInfo)(queue_, what, sizeof(value), &value, nullptr));
    return value;
  }

  template <class Value>
  Value buffer_info(cl_mem buffer, cl_mem_info what) const {
    Value value{};
    check(LMPROF_DRIVER(clGetMemObjectInfo)(buffer, what, sizeof(value), &value, nullptr));
    return value;
  }

  void add_copy(cl_mem buffer) {
    const auto size = buffer_info<std::size_t>(buffer, CL_MEM_SIZE);
    bytes_ += size;
    if (bytes_ > kMaxBytes) throw Refusal{"its buffers are too large to copy"};
    cl_int error = CL_SUCCESS;
    // Twice the size, so that a kernel that appends to its output stays inside the buffer until
    // that is detected.
    cl_mem copy = LMPROF_DRIVER(clCreateBuffer)(queue_info<cl_context>(CL_QUEUE_CONTEXT),
                                                CL_MEM_READ_WRITE, 2 * size, nullptr, &error);
    check(error);
    copies_[buffer] = copy;
    check(
        LMPROF_DRIVER(clEnqueueCopyBuffer)(queue_, buffer, copy, 0, 0, size, 0, nullptr, nullptr));
  }

  std::string read(cl_mem buffer, std::size_t size) const {
    std::string bytes(size, '\0');
    check(LMPROF_DRIVER(clEnqueueReadBuffer)(queue_, buffer, CL_TRUE, 0, size, bytes.data(), 0,
                                             nullptr, nullptr));
    return bytes;
  }

  Module driver_;
  cl_command_queue queue_;
  cl_kernel kernel_;
  decltype(&clFinish) finish_ = LMPROF_DRIVER(clFinish);
  decltype(&clSetKernelArg) set_argument_ = LMPROF_DRIVER(clSetKernelArg);
  decltype(&clReleaseMemObject) release_ = LMPROF_DRIVER(clReleaseMemObject);
  std::map<cl_mem, cl_mem> copies_;
  std::map<cl_uint, cl_mem> replaced_;
  std::size_t bytes_ = 0;
};

void duplicate(std::size_t wanted, KernelReplay& rehearsal, const std::function<cl_int()>& launch) {
  const std::uint64_t own_launch = session().last_launch;
  std::uint64_t first_launch = 0;
  const auto time_launches = [&](std::uint64_t count) {
    const std::uint64_t begin_ns = abi::monotonic_ns();
    check(launch());
    first_launch = session().last_launch;
    for (std::uint64_t more = 1; more < count; ++more) check(launch());
    rehearsal.finish();
    return abi::monotonic_ns() - begin_ns;
  };
  rehearsal.replace_buffers();
  time_launches(1);
  if (!rehearsal.copies_are_unchanged()) throw Refusal{"running it again changes its result"};
  const std::uint64_t one_ns = time_launches(1);
  const std::uint64_t copies =
      std::clamp<std::uint64_t>(kCopiesNs / one_ns, 8, wanted_kernels()[wanted].amount);
  const std::uint64_t all_ns = time_launches(copies + 1);
  if (all_ns <= one_ns) return;
  write_result(abi::experiments::kOpenClDuplicates,
               {wanted, copies, all_ns - one_ns, own_launch, first_launch, session().last_launch});
}

std::optional<std::size_t> find_wanted(const Module& driver, cl_kernel kernel) {
  decltype(&clGetKernelInfo) kernel_info = nullptr;
  std::array<char, 1024> name{};
  if (!bind(driver, "clGetKernelInfo", kernel_info)) return std::nullopt;
  kernel_info(kernel, CL_KERNEL_FUNCTION_NAME, name.size() - 1, name.data(), nullptr);
  for (std::size_t place = 0; place < wanted_kernels().size(); ++place) {
    if (wanted_kernels()[place].name == name.data() && !wanted_kernels()[place].is_refused)
      return place;
  }
  return std::nullopt;
}

cl_int on_launch(decltype(&clEnqueueNDRangeKernel) hooked, cl_command_queue queue, cl_kernel kernel,
                 cl_uint axes, const std::size_t* offset, const std::size_t* global,
                 const std::size_t* local, cl_uint wait_count, const cl_event* waits,
                 cl_event* event) {
  // One OpenCL library may forward to another.
  static thread_local bool is_inside = false;
  if (is_inside)
    return hooked(queue, kernel, axes, offset, global, local, wait_count, waits, event);
  const std::lock_guard guard(program().lock);
  is_inside = true;
  const cl_int status =
      hooked(queue, kernel, axes, offset, global, local, wait_count, waits, event);
  const Module driver = module_containing(real_function(reinterpret_cast<void*>(hooked)));
  const std::optional<std::size_t> wanted =
      status == CL_SUCCESS ? find_wanted(driver, kernel) : std::nullopt;
  // A kernel's first launch may compile it.
  if (const std::size_t earlier = wanted ? program().launches[*wanted]++ : 0;
      earlier > 0 && earlier <= kMaxSamplesARun) {
    try {
      if (program().obstacle != nullptr) throw Refusal{program().obstacle};
      KernelReplay rehearsal(driver, queue, kernel);
      rehearsal.finish();
      duplicate(*wanted, rehearsal, [&] {
        return hooked(queue, kernel, axes, offset, global, local, 0, nullptr, nullptr);
      });
    } catch (const Refusal& refusal) {
      refuse(*wanted, refusal.reason);
    }
  }
  is_inside = false;
  return status;
}

cl_int on_argument(decltype(&clSetKernelArg) real, cl_kernel kernel, cl_uint index,
                   std::size_t size, const void* value) {
  const cl_int status = real(kernel, index, size, value);
  if (status != CL_SUCCESS) return status;
  const std::lock_guard guard(program().lock);
  program().arguments[kernel][index] =
      value != nullptr ? std::string(static_cast<const char*>(value), size) : "";
  return status;
}

cl_int on_pointer_argument(decltype(&clSetKernelArgSVMPointer) real, cl_kernel kernel,
                           cl_uint index, const void* value) {
  const std::lock_guard guard(program().lock);
  program().arguments[kernel][index].reset();
  return real(kernel, index, value);
}

template <class... Args>
cl_mem on_buffer(cl_mem (*real)(Args...), Args... args) {
  cl_mem buffer = real(args...);
  const std::lock_guard guard(program().lock);
  program().buffers.insert(buffer);
  return buffer;
}

cl_event on_user_event(decltype(&clCreateUserEvent) real, cl_context context, cl_int* error) {
  const std::lock_guard guard(program().lock);
  program().obstacle = kHasUserEvents;
  return real(context, error);
}

cl_int on_indirect_memory(decltype(&clSetKernelExecInfo) real, cl_kernel kernel,
                          cl_kernel_exec_info what, std::size_t size, const void* value) {
  const std::lock_guard guard(program().lock);
  program().obstacle = "the program's kernels reach memory other than through their arguments";
  return real(kernel, what, size, value);
}

constexpr std::array kOpenClDuplicateTable = {
    outer_hook<on_launch>("clEnqueueNDRangeKernel"),
    outer_hook<on_argument>("clSetKernelArg"),
    outer_hook<on_pointer_argument>("clSetKernelArgSVMPointer"),
    outer_hook<on_indirect_memory>("clSetKernelExecInfo"),
    outer_hook<on_user_event>("clCreateUserEvent"),
    outer_hook<&on_buffer<cl_context, cl_mem_flags, std::size_t, void*, cl_int*>>("clCreateBuffer"),
    outer_hook<&on_buffer<cl_mem, cl_mem_flags, cl_buffer_create_type, const void*, cl_int*>>(
        "clCreateSubBuffer"),
};

}  // namespace

constinit const HookTable kOpenClDuplicateHooks = kOpenClDuplicateTable;

}  // namespace lmprof::probe::validation
