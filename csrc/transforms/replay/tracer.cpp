#include "transforms/replay/tracer.h"

#include "kernels/copy.h"

namespace tg::replay {
namespace {

// A larger constant is cheaper to compute again than to keep for as long as the recording.
constexpr int64_t kLargestFolded = 4096;

constexpr Unrepeatable kWritesPicked{
    "changes a tensor in place while a view of it that a 0-d tensor picked is in use; assign to x[i], or "
    "clone() the view"};

uint64_t hash_of_layout(const Tensor& tensor) {
  uint64_t hash = static_cast<uint64_t>(tensor.dtype());
  for (int d = 0; d < tensor.rank(); ++d)
    hash = (hash * 1000003 + tensor.size(d)) * 1000003 + tensor.stride(d);
  return hash;
}

}  // namespace

void Tracer::destroyed(const Storage& storage) {
  if (const auto entry = fresh_.find(&storage); entry != fresh_.end()) {
    view_copies_.erase(entry->second);
    fresh_.erase(entry);
  } else {
    outside_.erase(&storage);
  }
  for (auto& [buffer, copy] : view_copies_) {
    if (copy.source == &storage) copy.source = nullptr;
  }
}

int Tracer::add_buffer(Buffer::Kind kind, Device device, int64_t bytes, Ref<Storage> contents) {
  const auto number = static_cast<int>(trace_.buffers.size());
  trace_.buffers.push_back(
      {.kind = kind, .device = device, .family = number, .bytes = bytes, .contents = std::move(contents)});
  return number;
}

int Tracer::add_outside(const Tensor& tensor) {
  const int buffer = add_buffer(Buffer::Outside, tensor.device(), 0);
  fresh_.erase(&tensor.storage());
  outside_[&tensor.storage()].push_back(
      {buffer, tensor.byte_offset(), ByteRange::of(tensor, tensor.byte_offset())});
  return buffer;
}

// A copy of the whole storage. Equal numbers share one, since nothing writes to a number.
int Tracer::add_constant(const Tensor& tensor) {
  Storage& storage = tensor.storage();
  int unshared = kUnseen;
  int& buffer =
      tensor.is_number() && tensor.device() == Device::Cpu
          ? numbers_
                .try_emplace({reinterpret_cast<const char*>(storage.data()), size_t(storage.bytes())},
                             kUnseen)
                .first->second
          : unshared;
  if (buffer != kUnseen) return buffer;
  Ref<Storage> contents = Storage::create(storage.bytes(), storage.device());
  fresh_.erase(contents.get());
  if (storage.device() != Device::Meta)
    kernels::copy(bytes_in(Ref<Storage>::share(storage), 0, storage.bytes()),
                  bytes_in(contents, 0, storage.bytes()));
  return buffer = add_buffer(Buffer::Constant, tensor.device(), storage.bytes(), std::move(contents));
}

int Tracer::layout_number(const Tensor& tensor) {
  const uint64_t hash = hash_of_layout(tensor);
  for (auto [entry, end] = layouts_.equal_range(hash); entry != end; ++entry) {
    const Tensor& known = trace_.layouts[entry->second];
    if (known.dtype() == tensor.dtype() && known.is_number() == tensor.is_number() &&
        known.is_provisional() == tensor.is_provisional() && known.shape() == tensor.shape() &&
        known.strides() == tensor.strides())
      return entry->second;
  }
  Tensor& layout =
      trace_.layouts.emplace_back(Ref<Storage>(), 0, tensor.shape(), tensor.strides(), tensor.dtype());
  if (tensor.is_number()) layout.mark_as_number();
  if (tensor.is_provisional()) layout.mark_as_provisional();
  return layouts_.emplace(hash, trace_.layouts.size() - 1)->second;
}

Place Tracer::locate_outside(const Tensor& tensor) {
  if (tensor.numel() == 0)
    return {add_buffer(Buffer::Temporary, tensor.device(), 0), layout_number(tensor), 0};
  const ByteRange range = ByteRange::of(tensor, tensor.byte_offset());
  if (const auto entry = outside_.find(&tensor.storage()); entry != outside_.end()) {
    for (const Window& window : entry->second) {
      if (window.range.holds(range))
        return {window.buffer, layout_number(tensor), tensor.byte_offset() - window.origin};
    }
  }
  // No recording will be made, but the call can go on.
  has_met_strangers_ = true;
  const int buffer = add_buffer(Buffer::Temporary, tensor.device(), tensor.storage().bytes());
  return {buffer, layout_number(tensor), tensor.byte_offset()};
}

Place Tracer::locate(const Tensor& tensor) {
  if (!tensor) return {};
  Storage& storage = tensor.storage();
  const auto entry = fresh_.find(&storage);
  if (entry == fresh_.end()) return locate_outside(tensor);
  int& buffer = entry->second;
  if (buffer == kUnseen && storage.is_borrowed()) {
    buffer = add_buffer(Buffer::Outside, tensor.device(), 0);
    borrowed_.push_back({buffer, Ref<Storage>::share(storage)});
  } else if (buffer == kUnseen) {
    buffer = add_constant(tensor);
  } else if (const auto copy = view_copies_.find(buffer);
             copy != view_copies_.end() && copy->second.is_outdated) {
    throw kWritesPicked;
  }
  return {buffer, layout_number(tensor), tensor.byte_offset()};
}

bool Tracer::is_borrowed(int buffer) const {
  return trace_.buffers[buffer].kind == Buffer::Outside &&
         std::ranges::find(borrowed_, buffer, &Borrowed::buffer) != borrowed_.end();
}

// A constant that is about to change becomes a temporary, which each run first fills from it.
Place Tracer::locate_for_writing(const Tensor& tensor) {
  Place place = locate(tensor);
  if (is_borrowed(place.buffer)) {
    throw Unrepeatable{
        "changes or returns a tensor that it made on an array's memory; make that tensor outside the "
        "function, or copy the array with tensor()"};
  }
  if (kind(place) != Buffer::Constant) return place;
  const Storage& storage = tensor.storage();
  const int64_t size = item_size(tensor.dtype());
  // In its own dtype, the copy can join the fused run that goes on to change it.
  const bool keeps_dtype = storage.bytes() % size == 0 && is_inexact(tensor.dtype()) && size >= 4;
  const int whole = layout_number({{},
                                   0,
                                   {storage.bytes() / (keeps_dtype ? size : 1)},
                                   {1},
                                   keeps_dtype ? tensor.dtype() : DType::UInt8});
  const int constant =
      std::exchange(place.buffer, add_buffer(Buffer::Temporary, tensor.device(), storage.bytes()));
  trace_.add_copy({constant, whole, 0}, {place.buffer, whole, 0});
  fresh_[&storage] = place.buffer;
  return place;
}

void Tracer::add_call(const Op& op, const Operands& in, const Operands& out, bool are_new) {
  const auto is_new = [&](const Tensor& output) {
    const auto entry = are_new ? fresh_.find(&output.storage()) : fresh_.end();
    return entry != fresh_.end() && entry->second == kUnseen;
  };
  // An output that shares an input's elements must not pass for a new one.
  for (int i = 0; i < in.size(); ++i) locate(in[i]);
  SmallVector<Place, 3> outputs;
  can_fold_ = true;
  for (int i = 0; i < out.size(); ++i) {
    const Tensor& output = out[i];
    if (output && is_new(output)) {
      fresh_[&output.storage()] = add_buffer(Buffer::Temporary, output.device(), output.storage().bytes());
      can_fold_ &= output.storage().bytes() <= kLargestFolded;
    } else if (output) {
      const int buffer = locate_for_writing(output).buffer;
      if (view_copies_.contains(buffer)) throw kWritesPicked;
      trace_.buffers[buffer].is_written = true;
      can_fold_ = false;
    }
    outputs.push_back(locate(output));
  }
  Call call{Ref<const Op>::share(op), {}, in.size(), time()};
  for (int i = 0; i < in.size(); ++i) {
    const Place& place = call.places.emplace_back(locate(in[i]));
    can_fold_ &= !place || kind(place) == Buffer::Constant;
  }
  call.places.append(outputs);
  trace_.calls.push_back(std::move(call));
  for (auto& [buffer, copy] : view_copies_) {
    for (int i = 0; i < out.size(); ++i) copy.is_outdated |= out[i] && &out[i].storage() == copy.source;
  }
}

void Tracer::fold(const Operands& out) {
  if (!can_fold_) return;
  trace_.calls.pop_back();
  for (int i = 0; i < out.size(); ++i) {
    if (out[i]) fresh_[&out[i].storage()] = kUnseen;
  }
}

Place Tracer::hand_out(const Tensor& tensor) {
  const Place place = locate_for_writing(tensor);
  if (kind(place) == Buffer::Temporary) trace_.buffers[place.buffer].kind = Buffer::Result;
  return place;
}

bool Tracer::has_survivors() const {
  return std::ranges::any_of(fresh_, [&](const auto& entry) {
    if (entry.second == kUnseen) return true;
    const Buffer::Kind kind = trace_.buffers[entry.second].kind;
    return kind == Buffer::Temporary || kind == Buffer::Constant;
  });
}

bool Tracer::is_as_before(const Tensor& tensor) {
  const auto entry = outside_.find(&tensor.storage());
  return entry != outside_.end() && std::ranges::none_of(entry->second, [&](const Window& window) {
           return trace_.buffers[window.buffer].is_written;
         });
}

void Tracer::stands_for_view(const Tensor& copy, const Tensor& source) {
  view_copies_[locate(copy).buffer] = {&source.storage()};
}

}  // namespace tg::replay
