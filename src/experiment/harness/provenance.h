// What a result was measured on, so that it can be handed over by itself.
#pragma once

#include "analysis/summary.h"
#include "report/json_values.h"

namespace lmprof::harness {

// Each text is empty if the trace doesn't say.
struct Provenance {
  std::string engine_name;
  std::string engine;  // with its version
  std::string device;
  std::string model;
  std::optional<std::int64_t> model_bytes;
  std::string date;

  Provenance() = default;
  explicit Provenance(const analysis::Summary& summary);
  bool operator==(const Provenance&) const = default;

  // Such as "small.gguf (87.46 MiB), the engine, Cortex-A76 with 4 CPUs, 2026-03-01".
  std::string text() const;
  report::Json json() const;
};

}  // namespace lmprof::harness
