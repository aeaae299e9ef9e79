// PyTorch's private interface for observing ops, from ATen/record_function.h. The Python side
// checks the release before any of this is used.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>

namespace lmprof::probe::torch {

struct RecordFunction;

// PyTorch deletes this through its virtual destructor. It has its own new and delete, since the
// probe links no C++ library.
struct ObserverContext {
  ObserverContext() = default;
  ObserverContext(const ObserverContext&) = delete;
  ObserverContext& operator=(const ObserverContext&) = delete;
  virtual ~ObserverContext() = default;

  static void* operator new(std::size_t bytes) noexcept { return std::malloc(bytes); }
  static void operator delete(void* memory) noexcept { std::free(memory); }
};

// std::unique_ptr<ObserverContext>, which is returned through memory because it has a destructor.
struct OwnedContext {
  ObserverContext* context;
  ~OwnedContext() {}  // NOLINT(modernize-use-equals-default): that would be a trivial one
};

enum Scope : std::uint8_t { kFunction, kBackwardFunction, kScriptFunction, kUserScope = 7 };

struct Callback {
  OwnedContext (*start)(const RecordFunction&);
  void (*end)(const RecordFunction&, ObserverContext*);
  double sampling_probability = 1;
  std::array<bool, 10> scopes{};
  bool needs_inputs = false;
  bool needs_outputs = false;
  bool needs_ids = false;
};

inline constexpr char kAddCallbackSymbol[] =
    "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE";
inline constexpr char kDisableSymbol[] = "_ZN2at15disableCallbackEm";
inline constexpr char kEnableSymbol[] = "_ZN2at16reenableCallbackEm";
inline constexpr char kNameSymbol[] = "_ZNK2at14RecordFunction4nameEv";
inline constexpr char kIsEnabledSymbol[] = "_ZN2at23isRecordFunctionEnabledEv";

// c10::IValue
struct Value {
  const void* payload;
  std::uint32_t tag;
};
inline constexpr std::uint32_t kTensorTag = 1;

// The fields of c10::TensorImpl from its sizes to its element type.
struct TensorShape {
  static constexpr std::size_t kInlineRank = 5;

  std::size_t rank;
  union {
    const std::int64_t* elsewhere;
    std::array<std::int64_t, 2 * kInlineRank> here;  // the sizes, then the strides
  };
  std::int64_t storage_offset;
  std::int64_t elements;
  std::uint16_t type;
};

}  // namespace lmprof::probe::torch
