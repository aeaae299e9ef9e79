// A model as its file describes it, for predicting one that was never run.
#pragma once

#include <string>
#include <vector>

#include "engines/parts.h"

namespace lmprof::engines {

struct ModelShape {
  struct Matrix {
    Part part{};
    std::int32_t layer = -1;
    std::string type;
    double inputs = 0;
    double outputs = 0;
    double copies = 1;       // one for each expert
    double copies_used = 1;  // by one token
    bool is_shared = false;  // an output head that is the embedding's matrix again
  };
  std::vector<Matrix> matrices;
  double other_bytes = 0;  // of norms and biases
  double layers = 0;
  double width = 0;
  double vocabulary = 0;
  // Over all layers, the numbers that one position takes in the KV cache, and that a token has in
  // its heads to match them.
  double cache_numbers = 0;
  double head_numbers = 0;
  double heads = 0;        // in one layer
  std::string unmodelled;  // a feature that the rest leaves out, such as "a sliding window"
};

// What `predict --model` needs of an engine.
struct ModelFiles {
  // Reads only the header. Throws std::runtime_error.
  ModelShape (*read)(const std::string& path) = nullptr;
  double (*bytes_of_type)(const std::string& type) = nullptr;  // for a weight; 0 if unknown
  const char* mapped_buffers = "";  // how the names of buffers end that are the file itself
  // A command that records the rates of a weight type and a cache type, with a small model.
  std::string (*measuring_command)(const std::string& weights, const std::string& cache,
                                   const std::string& threads, int prompt_tokens) = nullptr;
};

}  // namespace lmprof::engines
