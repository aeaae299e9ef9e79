#include "analysis/charts.h"

#include <gtest/gtest.h>

#include "unit/model_trace.h"

namespace lmprof::analysis {
namespace {

TEST(HeatMaps, EachOpHasTheFigureThatTheListOfOpsGives) {
  testing::ModelTrace trace;
  trace.kernel_us = 1000;
  std::vector<trace::KernelId> kernels = trace.layers(3, 10);
  kernels.push_back(trace.kernel("output head"));
  trace::Kernel on_blas = trace.writer.definitions()[kernels[0]];
  on_blas.backend = trace.writer.intern("BLAS");
  kernels.push_back(trace.writer.intern(on_blas));
  trace.evaluate({"decode"}, kernels);

  const Totals totals = trace.summarize().totals;
  const std::vector<HeatMap::Row> rows = heat_maps(totals).at(0).ops;
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].name, "MUL_MAT on CPU");
  EXPECT_NEAR(rows[0].total_ms, 4, 1e-9);
  EXPECT_NEAR(rows[0].outside_ms.value_or(0), 1, 1e-9);
  EXPECT_NEAR(totals.ops.at(0).ms_per_token.value_or(0), 4, 1e-9);
  EXPECT_EQ(rows[1].name, "MUL_MAT on BLAS");
  EXPECT_EQ(rows[1].outside_ms, std::nullopt);
}

}  // namespace
}  // namespace lmprof::analysis
