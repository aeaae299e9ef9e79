// A filter chooses batches. It never changes what the device allows them.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>

#include "unit/model_trace.h"

namespace lmprof::analysis {
namespace {

int between(int first, int last) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(first, last + 1));
}

void set_any_limits(testing::ModelTrace& trace) {
  if (between(0, 3) < 3) return trace.set_measured_limits();
  trace.set(0, {{"limits.cores", 4},
                {"limits.float_mflops", 400'000},
                {"limits.memory_mb_per_second", 20'000},
                {"limits.cache_bytes", between(0, 2'000'000)}});
}

// From 9 to 160 MB: on either side of the cache's edge.
struct AnyModel {
  int layers = between(3, 8);
  std::uint64_t kilobytes = between(3000, 20'000);
  std::uint32_t threads = between(1, 5);
};

bool are_equal(double left, double right) { return std::abs(left - right) <= 1e-9 * right; }

Filter any_filter(int segments, const testing::ModelTrace& trace) {
  Filter filter;
  const auto range = [](int most, double unit) {
    const int from = between(0, most);
    return Range{from * unit, (from + between(1, most)) * unit};
  };
  if (between(0, 1) == 1) filter.tokens = range(6, 1);
  if (between(0, 1) == 1)
    filter.time_ns = range(8, static_cast<double>(trace.now_us * testing::ModelTrace::kUs) / 10);
  if (between(0, 2) == 2) filter.phase = between(0, 1) == 0 ? kDecode : kPrefill;
  if (between(0, 2) == 2) filter.segment = between(1, segments);
  return filter;
}

TEST(AnyFilter, LeavesTheLimitOfEachRate) {
  EXPECT_TRUE(rc::check([] {
    testing::ModelTrace trace;
    set_any_limits(trace);
    const int segments = between(1, 3);
    for (int segment = 0; segment < segments; ++segment, ++trace.context) {
      const AnyModel model;
      const std::uint32_t batch = between(2, 40);
      for (int request = between(1, 3); request > 0; --request) {
        const int micro_batches = between(1, 3);
        std::int32_t depth = static_cast<std::int32_t>(batch) * micro_batches;
        trace.evaluate({"prefill", 0, batch * micro_batches},
                       trace.layers(model.layers, model.kilobytes, batch), model.threads,
                       micro_batches);
        for (int token = between(1, 8); token > 0; --token)
          trace.evaluate({"decode", depth++}, trace.layers(model.layers, model.kilobytes),
                         model.threads);
      }
    }
    const Summary whole = trace.summarize();
    const Summary part = trace.summarize(any_filter(segments, trace));
    RC_PRE(!part.segments.empty());
    for (const Segment& segment : part.segments) {
      for (const PhaseTotal& phase : segment.totals.phases) {
        const PhaseTotal& all = *whole.segments.at(segment.number - 1).totals.phase(phase.name);
        RC_ASSERT(all.best_tokens_per_second.has_value());
        RC_ASSERT(are_equal(phase.best_tokens_per_second.value_or(0), *all.best_tokens_per_second));
        RC_ASSERT(phase.roofline.is_memory_bound() == all.roofline.is_memory_bound());
        RC_ASSERT(phase.roofline.roof.cores == all.roofline.roof.cores);
      }
    }
  }));
}

// Deeper tokens have more to read, so here the parts differ, and must make up the whole.
TEST(AnyCut, SharesOutTheLeastTime) {
  EXPECT_TRUE(rc::check([] {
    testing::ModelTrace trace;
    set_any_limits(trace);
    trace.set(trace.context, {{"model.sliding_window", between(1, 500)}});
    trace.writer.write(trace::Property{trace.context,
                                       trace.writer.intern("model.sliding_window_layers"),
                                       trace.writer.intern("0")});
    const AnyModel model;
    const int tokens = between(2, 12);
    for (int token = 0; token < tokens; ++token) {
      const std::int32_t depth = between(0, 1000);
      const std::uint64_t cache = (depth / 256 + 1) * 256UL;
      std::vector<trace::KernelId> kernels = trace.layers(model.layers, model.kilobytes);
      kernels.insert(kernels.end(), {trace.attention(0, cache), trace.attention(1, cache)});
      trace.evaluate({"decode", depth}, kernels, model.threads);
    }
    const auto least_ms = [&](Range range) {
      return trace.summarize({.tokens = range}).totals.phase(kDecode)->roofline.limit_ms.value();
    };
    const double cut = between(1, tokens - 1);
    RC_ASSERT(are_equal(least_ms({0, cut}) + least_ms({cut}), least_ms({})));
  }));
}

}  // namespace
}  // namespace lmprof::analysis
