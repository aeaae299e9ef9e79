// The fields of `report --format json`. Users rely on them: add new ones, but never rename one.
#pragma once

#include "schema/schema.h"

namespace lmprof::schema {

Schema<analysis::Summary> json_report_schema();

}  // namespace lmprof::schema
