// A trace of a model on ggml's CPU back end, on a device whose limits are known.
#pragma once

#include <map>

#include "unit/scratch_trace.h"

namespace lmprof::testing {

struct ModelTrace : ScratchTrace {
  using Dims = std::vector<std::uint64_t>;

  void set(trace::ContextId of, const std::map<std::string, std::int64_t>& numbers) {
    for (const auto& [key, number] : numbers)
      writer.write(trace::Property{of, writer.intern(key), {}, number});
  }

  // Four cores, with 100 GB/s up to 8 MB, and 20 GB/s from 16 MB on. One has 40 and 8.
  void set_measured_limits() {
    set(0, {{"limits.cores", 4},
            {"limits.float_mflops", 400'000},
            {"limits.memory_mb_per_second", 20'000},
            {"limits.streaming_mb_per_second.1000000", 100'000},
            {"limits.streaming_mb_per_second.8000000", 100'000},
            {"limits.streaming_mb_per_second.16000000", 20'000},
            {"limits.one_core.float_mflops", 100'000},
            {"limits.one_core.memory_mb_per_second", 8000},
            {"limits.one_core.streaming_mb_per_second.250000", 40'000},
            {"limits.one_core.streaming_mb_per_second.16000000", 8000}});
  }

  trace::KernelId op(const std::string& name, std::int32_t layer, const Dims& output,
                     const std::vector<Dims>& inputs, const std::string& first_type = "f32") {
    const trace::StringId floats = writer.intern("f32");
    const trace::StringId cpu = writer.intern("CPU");
    trace::Kernel node{writer.intern(name), writer.intern(name), layer, cpu, cpu};
    node.output = {floats, output};
    for (const Dims& dims : inputs) node.inputs.push_back({floats, dims});
    node.inputs.at(0).type = writer.intern(first_type);
    return writer.intern(node);
  }

  // Layers of `kilobytes` each.
  std::vector<trace::KernelId> layers(int count, std::uint64_t kilobytes,
                                      std::uint64_t tokens = 1) {
    std::vector<trace::KernelId> kernels;
    kernels.reserve(count);
    for (int layer = 0; layer < count; ++layer)
      kernels.push_back(
          op("MUL_MAT", layer, {kilobytes, tokens}, {{250, kilobytes}, {250, tokens}}));
    return kernels;
  }

  // 1,024 bytes of keys and values for each position.
  trace::KernelId attention(std::int32_t layer, std::uint64_t cache, std::uint64_t tokens = 1) {
    return op("FLASH_ATTN_EXT", layer, {64, 2, tokens},
              {{64, tokens, 2}, {64, cache, 2}, {64, cache, 2}});
  }

  // One phase, which runs the graph once for each micro-batch. Each kernel takes `kernel_us`.
  void evaluate(const Part& part, const std::vector<trace::KernelId>& kernels,
                std::uint32_t threads = 4, int micro_batches = 1) {
    const trace::Ticks run_us = kernels.size() * kernel_us;
    const trace::PhaseId id = phase(part.phase, now_us, now_us + micro_batches * run_us, {part});
    const trace::GraphId graph = writer.intern(trace::Graph{kernels});
    const std::vector<trace::Ticks> durations(kernels.size(), kernel_us * kUs);
    for (int run = 0; run < micro_batches; ++run, now_us += run_us) {
      for (std::uint32_t lane = 0; lane < threads; ++lane)
        writer.write(trace::GraphRun{thread, graph, id, lane, false, now_us * kUs, durations});
    }
  }

  trace::Ticks kernel_us = 100'000;
  trace::Ticks now_us = 0;
};

}  // namespace lmprof::testing
