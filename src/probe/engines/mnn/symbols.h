// The mangled names of MNN's methods. One that names a standard type is spelled in several ways:
// for libstdc++, whose strings have two ABIs, and for libc++, whose namespace Android renames.
#pragma once

#define LMPROF_MNN_LLM(rest) "_ZN3MNN11Transformer3Llm" rest

// The spellings for libc++, given its namespace.
#define LMPROF_MNN_EMBEDDING(space) \
  LMPROF_MNN_LLM("9embeddingERKNSt" space "6vectorIiNS2_9allocatorIiEEEE")
#define LMPROF_MNN_GENERATE(space) \
  LMPROF_MNN_LLM("8generateERKNSt" space "6vectorIiNS2_9allocatorIiEEEEi")
#define LMPROF_MNN_FORWARD(space)                                \
  LMPROF_MNN_LLM("10forwardRawENS_7Express4VARPES3_S3_NSt" space \
                 "6vectorIS3_NS4_9allocatorIS3_EEEE")
#define LMPROF_MNN_ENCODE(space)                  \
  LMPROF_MNN_LLM("16tokenizer_encodeERKNSt" space \
                 "12basic_stringIcNS2_11char_traitsIcEENS2_9allocatorIcEEEE")
#define LMPROF_MNN_CREATE(space)          \
  LMPROF_MNN_LLM("9createLLMERKNSt" space \
                 "12basic_stringIcNS2_11char_traitsIcEENS2_9allocatorIcEEEE")
#define LMPROF_MNN_TUNING(space) \
  LMPROF_MNN_LLM("6tuningENS0_8TuneTypeENSt" space "6vectorIiNS3_9allocatorIiEEEE")
#define LMPROF_MNN_RUN_WITH_CALLBACK(space)       \
  "_ZNK3MNN7Session15runWithCallBackERKNSt" space \
  "8functionIFbRKNS1_6vectorIPNS_6TensorENS1_9allocatorIS5_EEEEPKNS_12OperatorInfoEEEESH_b"

#define LMPROF_MNN_LIBCXX "3__1"
#define LMPROF_MNN_ANDROID "6__ndk1"

namespace lmprof::probe::mnn::symbols {

inline constexpr const char* kLlmTable = "_ZTVN3MNN11Transformer3LlmE";
inline constexpr const char* kEncodeOldString = LMPROF_MNN_LLM("16tokenizer_encodeERKSs");
inline constexpr const char* kEncodeNewString =
    LMPROF_MNN_LLM("16tokenizer_encodeERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");

}  // namespace lmprof::probe::mnn::symbols
