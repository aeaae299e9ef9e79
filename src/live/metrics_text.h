// Writes a recording's Status in Prometheus's text format. Users rely on the metrics' names: add
// new ones, but never rename one.
#pragma once

#include "live/status.h"

namespace lmprof::live {

inline constexpr char kMetricsContentType[] = "text/plain; version=0.0.4; charset=utf-8";

std::string metrics_text(const Status& status);

}  // namespace lmprof::live
