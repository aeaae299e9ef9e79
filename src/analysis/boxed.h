// An optional value on the heap, for what is large and mostly absent. Unlike std::unique_ptr, it
// is copied with its owner.
#pragma once

#include <memory>
#include <utility>

namespace lmprof::analysis {

template <class Value>
class Boxed {
 public:
  Boxed() = default;
  explicit Boxed(Value value) : value_(std::make_unique<Value>(std::move(value))) {}
  Boxed(const Boxed& other) : value_(other ? std::make_unique<Value>(*other) : nullptr) {}
  Boxed(Boxed&&) noexcept = default;
  Boxed& operator=(Boxed other) noexcept {
    value_ = std::move(other.value_);
    return *this;
  }
  ~Boxed() = default;

  explicit operator bool() const { return value_ != nullptr; }
  Value& operator*() { return *value_; }
  const Value& operator*() const { return *value_; }
  const Value* operator->() const { return value_.get(); }

 private:
  std::unique_ptr<Value> value_;
};

}  // namespace lmprof::analysis
