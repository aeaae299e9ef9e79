// Converts the Chrome trace events of Kineto, PyTorch's profiler, to kernels, launches and phases.
// Kineto's early versions spell the categories with capitals.
#include <algorithm>
#include <tuple>

#include "import/text_file.h"
#include "import/traces/dialect.h"
#include "import/traces/nesting.h"
#include "import/traces/numbers.h"
#include "import/traces/serving_steps.h"

namespace lmprof::import {
namespace {

using trace::StringId;

class Kineto : public Dialect {
 public:
  explicit Kineto(Conversion& conversion) : out_(&conversion) {}

  bool take(const Slice& slice) override {
    const bool is_taken = take_by_category(slice);
    has_slices_ = has_slices_ || is_taken;
    if (!is_taken) notice_unknown(slice.event);
    return is_taken;
  }

  void finish(const ChromeFile& file) override {
    if (!has_slices_) return;
    out_->set_source("PyTorch");
    for (const auto& [category, count] : unknown_on_devices_) {
      out_->note(
          std::to_string(count) + " slice(s) of the category \"" + category +
          "\" seem to be a device's work. lmprof doesn't know it, and lists them as markers.");
    }
    std::ranges::stable_sort(calls_, {}, &Call::correlation);
    const Nesting ops(std::move(ops_));
    const Nesting phases = add_phases();
    for (const Range& wait : waits_) {
      out_->add_work(
          {.kind = Work::Kind::kDeviceWait, .range = wait, .phase = phase_of(wait, phases)});
    }
    add_gpu_work(file, ops, phases);
    // With a GPU, an op's time on the CPU is only that of launching its kernels, so it is left out.
    if (!has_gpu_kernels_) add_cpu_kernels(ops, phases);
  }

 private:
  struct Call {
    std::int64_t correlation = 0;
    Range range;
    trace::LaunchId launch = 0;
    trace::PhaseId phase = 0;
    StringId op{};
  };
  struct GpuWork {
    Range range;  // without its track, which needs the device's name
    std::optional<std::int64_t> correlation;
    std::optional<std::uint64_t> copied_bytes;  // no value for a kernel
    StringId device{};
    StringId stream{};
    StringId grid{};
    StringId block{};
  };

  bool take_by_category(const Slice& slice) {
    const ChromeEvent& event = slice.event;
    const std::string_view category = event.category;
    if (category == "python_function") return true;
    if (category == "cpu_op" ||
        (category == "Operator" && !event.argument("External id").empty())) {
      if (event.name.starts_with("ProfilerStep#")) return take_annotation(slice);
      ops_.push_back({slice.on_its_thread(*out_)});
      return true;
    }
    if (category.ends_with("_runtime") || category.ends_with("_driver") || category == "Runtime") {
      return take_call(slice);
    }
    if (category == "kernel" || category == "Kernel") {
      // lmprof's own export has a slice for each thread of a kernel, and those must not be added
      // up.
      return event.argument("backend").empty() && take_gpu_work(slice, false);
    }
    if (category == "gpu_memcpy" || category == "gpu_memset" || category == "Memcpy" ||
        category == "Memset") {
      return take_gpu_work(slice, true);
    }
    if (category == "mtia_ccp_events") return take_mtia_work(slice);
    if (category == "user_annotation") return take_annotation(slice);
    // These repeat other slices, or are the profiler's own.
    return category == "gpu_user_annotation" || category == "cuda_sync" ||
           (category == "Trace" && event.name.starts_with("PyTorch Profiler"));
  }

  void notice_unknown(const ChromeEvent& event) {
    constexpr std::size_t kMaxCategories = 8;
    constexpr std::size_t kLongestCategory = 64;
    if (event.category.size() > kLongestCategory || event.category.ends_with("_runtime") ||
        (event.argument("stream").empty() && event.argument("device").empty()))
      return;
    const std::string category(event.category);
    if (unknown_on_devices_.size() < kMaxCategories || unknown_on_devices_.contains(category))
      ++unknown_on_devices_[category];
  }

  // MTIA has one category for all that its queues do.
  bool take_mtia_work(const Slice& slice) {
    const ChromeEvent& event = slice.event;
    backend_ = out_->name("MTIA");
    if (event.name == "event_record" || event.name == "event_wait") return true;
    const bool is_copy = event.name == "dma_request";
    take_gpu_work(slice, is_copy);
    if (is_copy) {
      GpuWork& copy = gpu_work_.back();
      copy.copied_bytes = whole_number(event.argument("size")).value_or(0);
      if (const std::string_view direction = event.argument("direction"); !direction.empty())
        copy.range.name = out_->name("dma_request " + std::string(direction));
    }
    return true;
  }

  bool take_annotation(const Slice& slice) {
    const Range range = slice.on_its_thread(*out_);
    out_->add_marker(range);
    if (serving_step_named(out_->text(range.name))) steps_.push_back({range});
    return true;
  }

  bool take_call(const Slice& slice) {
    const std::optional<std::int64_t> correlation =
        whole_number(slice.event.argument("correlation"));
    if (!correlation) return false;
    const std::string_view name = slice.event.name;
    if (backend_ == StringId{} && name.starts_with("hip")) backend_ = out_->name("HIP");
    if (backend_ == StringId{} && name.starts_with("cu")) backend_ = out_->name("CUDA");
    const Range range = slice.on_its_thread(*out_);
    // MTIA's bare "synchronize" lies inside its "synchronizeStream".
    if (name.ends_with("Synchronize") ||
        (name.starts_with("synchronize") && name != "synchronize")) {
      waits_.push_back(range);
    } else {
      calls_.push_back({*correlation, range});
    }
    return true;
  }

  bool take_gpu_work(const Slice& slice, bool is_copy) {
    const ChromeEvent& event = slice.event;
    const auto argument_or = [&](std::string_view key, std::string_view otherwise) {
      const std::string_view value = event.argument(key);
      return out_->name(value.empty() ? otherwise : value);
    };
    GpuWork& work = gpu_work_.emplace_back(
        GpuWork{.range = {{}, out_->name(event.name), slice.begin, slice.duration},
                .correlation = whole_number(event.argument("correlation")),
                .device = argument_or("device", event.pid),
                .stream = argument_or("stream", event.tid),
                .grid = argument_or("grid", ""),
                .block = argument_or("block", "")});
    if (is_copy) work.copied_bytes = whole_number(event.argument("bytes")).value_or(0);
    has_gpu_kernels_ = has_gpu_kernels_ || !is_copy;
    devices_.insert(work.device);
    return true;
  }

  // If the file's first launch waited long for the GPU, gives that wait. The GPU was then still
  // busy with work from before the profile began.
  std::optional<Range> first_wait_in_queue() {
    constexpr std::int64_t kLongestOnIdleGpuNs = 1'000'000;
    const auto first = std::ranges::min_element(
        gpu_work_, {}, [](const GpuWork& work) { return work.range.begin; });
    const Call* call = first != gpu_work_.end() ? call_with(first->correlation) : nullptr;
    if (call == nullptr || first->range.begin - call->range.end() <= kLongestOnIdleGpuNs)
      return std::nullopt;
    return Range{.begin = call->range.begin, .duration = first->range.begin - call->range.begin};
  }

  // Adds a phase for each batch, and gives their ranges with the phase's id as the tag. A server
  // may annotate a batch twice, one inside the other, so only the outer annotation counts.
  Nesting add_phases() {
    const Nesting steps(std::move(steps_));
    const std::optional<Range> wait = first_wait_in_queue();
    std::vector<Nesting::Item> phases;
    for (const Nesting::Item& item : steps.items()) {
      if (item.parent != Nesting::kNone) continue;
      const ServingStep step = *serving_step_named(out_->text(item.range.name));
      Range range = item.range;
      range.name = out_->name(step.phase);
      // Start the batch when the GPU became free, as the analysis does for every later batch.
      if (wait && range.end() > wait->begin && range.begin < wait->end()) {
        range.duration = std::max<std::int64_t>(0, range.end() - wait->end());
        range.begin = wait->end();
        out_->note(
            "The first batch is timed from when the GPU began it, because the GPU seems to have "
            "been busy with work that the file lacks.");
      }
      const trace::PhaseId id = out_->add_phase({range, trace::PhaseDetail::kKernels, step.tokens});
      phases.push_back({item.range, static_cast<std::uint32_t>(id)});
    }
    return Nesting(std::move(phases));
  }

  static trace::PhaseId phase_of(const Range& range, const Nesting& phases) {
    const Nesting::Item* phase = phases.innermost_around(range);
    return phase != nullptr ? phase->tag : 0;
  }

  void add_cpu_kernels(const Nesting& ops, const Nesting& phases) {
    const StringId cpu = out_->name("CPU");
    std::map<StringId, trace::KernelId> kernels;
    const std::vector<Nesting::Item> flat = ops.flattened();
    for (std::size_t place = 0; place < flat.size(); ++place) {
      const StringId name = flat[place].range.name;
      trace::KernelId& kernel = kernels[name];
      if (kernel == trace::KernelId{}) kernel = out_->kernel({name, name, -1, cpu, cpu});
      out_->add_work({Work::Kind::kKernel, kernel, flat[place].range,
                      phase_of(ops.items()[place].range, phases)});
    }
  }

  // Finds the call with that correlation id. Null if there is none, or if there are several, as in
  // a file that merges processes.
  Call* call_with(std::optional<std::int64_t> correlation) {
    if (!correlation) return nullptr;
    const auto calls = std::ranges::equal_range(calls_, *correlation, {}, &Call::correlation);
    return calls.size() == 1 ? &calls.front() : nullptr;
  }

  void add_gpu_work(const ChromeFile& file, const Nesting& ops, const Nesting& phases) {
    std::map<StringId, StringId> device_names = name_devices(file);
    for (GpuWork& gpu : gpu_work_) {
      gpu.device = device_names[gpu.device];
      gpu.range.track = out_->queue(gpu.device, gpu.stream);
      Work work{.kind = gpu.copied_bytes ? Work::Kind::kCopy : Work::Kind::kKernel,
                .range = gpu.range,
                .bytes = gpu.copied_bytes.value_or(0)};
      StringId op{};
      if (Call* call = call_with(gpu.correlation)) {
        if (call->launch == 0) add_launch(*call, ops, phases);
        std::tie(work.launch, work.phase, op) = std::tie(call->launch, call->phase, call->op);
      }
      if (!gpu.copied_bytes) work.kernel = gpu_kernel(gpu, op);
      out_->add_work(work);
    }
  }

  // The op is found by time: some versions give a kernel the "External id" of an unrelated op.
  void add_launch(Call& call, const Nesting& ops, const Nesting& phases) {
    call.phase = phase_of(call.range, phases);
    call.launch = out_->add_launch(call.range, call.phase);
    const Nesting::Item* op = ops.innermost_around(call.range);
    // A GPU graph's launch replays the kernels of many ops, so it gets no op.
    if (op != nullptr && !contains(out_->text(call.range.name), "Graph")) call.op = op->range.name;
  }

  std::map<StringId, StringId> name_devices(const ChromeFile& file) const {
    const auto& names = file.gpu_names;
    // ROCm's events use other device ids than its list of GPUs, so ignore the id if all have one
    // name.
    const bool are_alike = std::ranges::all_of(
        names, [&](const auto& each) { return each.second == names.begin()->second; });
    const auto name_of = [&](const std::string& id) {
      const auto found = are_alike ? names.begin() : names.find(id);
      if (found == names.end() || found->second.empty())
        return (out_->text(backend_) == "MTIA" ? "MTIA " : "GPU ") + id;
      // The name is copied for each device, so its length is bounded.
      constexpr std::size_t kLongestName = 256;
      const std::string name = found->second.substr(0, kLongestName);
      return devices_.size() > 1 ? name + " #" + id : name;
    };
    std::map<StringId, StringId> by_id;
    for (const StringId id : devices_) by_id[id] = out_->name(name_of(out_->text(id)));
    return by_id;
  }

  trace::KernelId gpu_kernel(const GpuWork& work, StringId op) {
    trace::KernelId& id = gpu_kernels_[{work.range.name, op, work.device, work.grid, work.block}];
    if (id != trace::KernelId{}) return id;
    trace::Kernel kernel{.name = work.range.name,
                         .op = op,
                         .device = work.device,
                         .backend = backend_ != StringId{} ? backend_ : out_->name("GPU")};
    const std::vector<std::uint64_t> grid = numbers_in(out_->text(work.grid));
    const std::vector<std::uint64_t> block = numbers_in(out_->text(work.block));
    // HIP's grid counts blocks for some calls and threads for others.
    if (out_->text(backend_) == "CUDA" && grid.size() == block.size()) {
      kernel.local_size = block;
      for (std::size_t axis = 0; axis < grid.size(); ++axis)
        kernel.global_size.push_back(grid[axis] * block[axis]);
    }
    return id = out_->kernel(kernel);
  }

  Conversion* out_;
  bool has_slices_ = false;
  bool has_gpu_kernels_ = false;
  StringId backend_{};
  std::vector<Nesting::Item> ops_;
  std::vector<Nesting::Item> steps_;
  std::vector<Call> calls_;
  std::vector<Range> waits_;
  std::deque<GpuWork> gpu_work_;
  std::set<StringId> devices_;
  std::map<std::string, std::uint64_t> unknown_on_devices_;  // slices, by category
  std::map<std::array<StringId, 5>, trace::KernelId> gpu_kernels_;
};

}  // namespace

std::unique_ptr<Dialect> make_kineto(Conversion& conversion) {
  return std::make_unique<Kineto>(conversion);
}

}  // namespace lmprof::import
