// The result of `lmprof predict`, as a document for people or as JSON.
#pragma once

#include "experiment/predict/what_if.h"
#include "report/document.h"

namespace lmprof::predict {

report::Document document_of(const Prediction& prediction);
std::string json_text_of(const Prediction& prediction);
report::Document document_of(const WhatIf& answer);
std::string json_text_of(const WhatIf& answer);

}  // namespace lmprof::predict
