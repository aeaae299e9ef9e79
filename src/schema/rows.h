// The columns of the rows that appear in more than one output. A new column goes last in its
// schema, since scripts rely on the order of columns in CSV and SQL.
#pragma once

#include "schema/schema.h"

namespace lmprof::schema {

// The parts that the time of a phase or a batch is split into.
const Schema<analysis::TimeSplit>& split_schema();
const Schema<analysis::Roofline>& roofline_schema();
const Schema<analysis::PhaseTotal>& phase_schema();
const Schema<analysis::OpTotal>& op_schema();
const Schema<analysis::KernelTotal>& kernel_schema();
const Schema<analysis::ThreadTime>& thread_schema();
const Schema<analysis::TokenRow>& token_schema();
const Schema<analysis::GpuUse>& gpu_use_schema();
const Schema<analysis::TransferTotal>& transfer_schema();
const Schema<analysis::SensorTotal>& sensor_schema();
const Schema<analysis::MarkerTotal>& marker_schema();
const Schema<analysis::PartTotal>& part_schema();
const Schema<analysis::FunctionTotal>& function_schema();
const Schema<analysis::Finding>& finding_schema();
const Schema<analysis::RecordingFacts>& recording_schema();
// `key`, such as "reason", and `meaning` describe the column that holds the total's name.
Schema<analysis::NamedTotal> named_total_schema(const char* key, const char* meaning);

inline constexpr char kSegmentMeaning[] = "the model and context, from 1; 0 for work in none";
inline constexpr char kRoutineMeaning[] = "the function that most of its stack samples fell into";
inline constexpr char kPhaseMeaning[] = "the phase that it was in, if any";

// Pairs a row of a segment's totals with the segment's number, which the row itself lacks.
template <class Row>
struct InSegment {
  std::optional<int> segment;
  Row row;
};

template <class Row>
Schema<InSegment<Row>> with_segment(const Schema<Row>& schema) {
  return {{"segment", "Segment", kInteger, &InSegment<Row>::segment, kSegmentMeaning},
          {schema, &InSegment<Row>::row}};
}

}  // namespace lmprof::schema
