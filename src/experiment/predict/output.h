// The result of `lmprof predict`, as a document for people or as JSON.
#pragma once

#include "experiment/predict/prediction.h"
#include "report/document.h"

namespace lmprof::predict {

report::Document document_of(const Prediction& prediction);
std::string json_text_of(const Prediction& prediction);

}  // namespace lmprof::predict
