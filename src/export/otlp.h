// Encodes requests as OpenTelemetry spans, for `export --to otlp` and `record --otlp`.
#pragma once

#include <map>
#include <string>

#include "analysis/summary.h"

namespace lmprof::exporters {

// An `ExportTraceServiceRequest`.
struct OtlpBody {
  std::string bytes;
  std::uint64_t spans = 0;
};

// Throws NothingToExport, and as resource_from_variables does.
OtlpBody encode_otlp(const analysis::Summary& summary);

// Reads an environment variable of the form "key=value,key=value", with percent escapes. Throws
// std::runtime_error, whose message has nothing of the value.
std::map<std::string, std::string> pairs_in_variable(const std::string& variable);

// What OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME say. Throws as pairs_in_variable does.
std::map<std::string, std::string> resource_from_variables();

}  // namespace lmprof::exporters
