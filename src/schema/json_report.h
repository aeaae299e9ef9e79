// The fields of `report --format json`. They are a promise: add to them, and never rename one.
#pragma once

#include "schema/schema.h"

namespace lmprof::schema {

Schema<analysis::Summary> json_report_schema();

}  // namespace lmprof::schema
