// Copies slices and outlines into a new file, and works out where each then lies.
#include "record/flight/rewrite.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace lmprof::record {
namespace {

void append_to(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0) throw std::system_error(errno, std::generic_category());
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void move_slice(TraceSlice& slice, std::uint64_t offset) {
  for (trace::Extent& chunk : slice.outline) chunk.offset += offset - slice.whole.offset;
  slice.whole.offset = offset;
}

}  // namespace

std::string read_extent(int file, trace::Extent extent) {
  std::string bytes(extent.bytes, '\0');
  const ssize_t count = pread(file, bytes.data(), bytes.size(), static_cast<off_t>(extent.offset));
  if (std::cmp_not_equal(count, bytes.size()))
    throw std::system_error(count < 0 ? errno : EIO, std::generic_category());
  return bytes;
}

Rewrite::Rewrite(OutputFile& file, std::string first_chunks, const std::deque<TraceSlice>& slices,
                 const std::vector<Fate>& fates, std::uint64_t dropped_bytes)
    : file_(&file),
      old_file_(file.descriptor()),
      slice_count_(slices.size()),
      old_end_(slices.back().whole.offset + slices.back().whole.bytes) {
  const trace::FileHeader header{.header_bytes =
                                     sizeof(trace::FileHeader) + sizeof(trace::Replacement)};
  new_end_ = header.header_bytes + first_chunks.size();
  std::uint64_t unchanged_from = new_end_;
  std::vector<Part> parts;
  for (std::size_t place = 0; place < slices.size(); ++place) {
    if (fates[place] == Fate::kGoes) continue;
    TraceSlice& slice = new_slices_.emplace_back(slices[place]);
    if (fates[place] == Fate::kIsThinned) {
      for (const trace::Extent& chunk : slice.outline) parts.push_back({chunk, true});
      slice = {slice.begin_ns, slice.end_ns, {0, slice.thinned_bytes()}, {}, true};
    } else {
      parts.push_back({slice.whole});
    }
    move_slice(slice, new_end_);
    new_end_ += slice.whole.bytes;
    if (slice.is_thinned) unchanged_from = new_end_;
  }
  new_file_ = file.create_replacement(new_end_);
  const trace::Replacement replacement{unchanged_from, dropped_bytes + shift()};
  first_chunks.insert(0,
                      std::string(trace::raw_bytes(header)).append(trace::raw_bytes(replacement)));
  copied_ = std::async(std::launch::async | std::launch::deferred,
                       [this, start = std::move(first_chunks), parts = std::move(parts)] {
                         append_to(new_file_.get(), start);
                         for (const Part& part : parts) copy(part);
                         // Otherwise a power cut could leave the new name with none of its data.
                         if (fdatasync(new_file_.get()) != 0)
                           throw std::system_error(errno, std::generic_category());
                       });
}

Rewrite::~Rewrite() {
  if (copied_.valid()) copied_.wait();
  file_->remove_replacement();
}

void Rewrite::copy(const Part& part) const {
  constexpr std::uint64_t kBlockBytes = 256 << 10;
  for (std::uint64_t done = 0; done < part.extent.bytes; done += kBlockBytes) {
    std::string block = read_extent(
        old_file_, {part.extent.offset + done, std::min(kBlockBytes, part.extent.bytes - done)});
    if (part.is_outline && done == 0) {
      trace::ChunkHeader header;
      std::memcpy(&header, block.data(), sizeof(header));
      header = header.as(trace::ChunkKind::kRecords);
      block.replace(0, sizeof(header), trace::raw_bytes(header));
    }
    append_to(new_file_.get(), block);
  }
}

bool Rewrite::has_copied() const {
  return copied_.wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
}

posix::Descriptor Rewrite::finish(trace::Writer& writer, std::deque<TraceSlice>& slices) {
  copied_.get();
  copy({{old_end_, writer.file_bytes() - old_end_}});
  posix::Descriptor old_file = file_->replace_with(std::move(new_file_));
  writer.move_to(file_->descriptor(), writer.file_bytes() - shift());
  // Some may have been saved meanwhile.
  const std::size_t gone = slice_count_ - new_slices_.size();
  for (std::size_t place = 0; place < new_slices_.size(); ++place)
    new_slices_[place].is_saved = !new_slices_[place].is_thinned && slices[gone + place].is_saved;
  for (std::size_t place = slice_count_; place < slices.size(); ++place) {
    TraceSlice& slice = new_slices_.emplace_back(std::move(slices[place]));
    move_slice(slice, slice.whole.offset - shift());
  }
  slices = std::move(new_slices_);
  return old_file;
}

}  // namespace lmprof::record
