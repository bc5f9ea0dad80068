#include "core/ndarray/ndarray.h"

#include "core/engine/engine.h"
#include "core/ndarray/array_task.h"

namespace tn {
namespace {

using HostAction = FunctionRef<void(Device&, const Operand&, ScratchSource&)>;

class HostTask final : public Task {
 public:
  HostTask(const char* name, const NDArray& array, HostAction action) : Task(name, 0), array_(array), action_(action) {}

 private:
  void Run() override {
    Scratch scratch(array_.storage().pool());
    action_(array_.storage().pool().device(), OperandOf(array_), scratch);
  }

  const NDArray& array_;
  HostAction action_;
};

void RunOnHost(const char* name, const NDArray& array, Use use, HostAction action) {
  HostTask task(name, array, action);
  DeclareArray(task, array, use);
  Engine::Get().RunAndRaise(task);
}

class MoveTask final : public Task {
 public:
  MoveTask(NDArray from, NDArray to, int64_t submitter)
      : Task("storing a gradient", submitter), from_(std::move(from)), to_(std::move(to)) {
    Declare(from_.storage().var, Use::kUpdate, from_.storage().bytes());
    if (from_.storage().is_shared) RequireCaller();
    DeclareArray(*this, to_, Use::kReplace);
  }

 private:
  void Run() override {
    Block& from = from_.storage().block();
    Block& to = to_.storage().block();
    if (ShareMemory(from_.device(), to_.device()) && from_.IsWholeStorage() && to_.IsWholeStorage() &&
        !from.stays_plain && !to.stays_plain) {
      std::swap(from.data, to.data);
      std::swap(from.layout, to.layout);
      return;
    }
    Scratch scratch(PoolFor({}));
    std::byte* contents = scratch.Allocate(from_.spec().bytes());
    from_.storage().pool().device().CopyToHost(OperandOf(from_), contents, scratch);
    to_.storage().pool().device().CopyFromHost(contents, OperandOf(to_), scratch);
  }

  NDArray from_;
  NDArray to_;
};

}  // namespace

void DeclareArray(Task& task, const NDArray& array, Use use) {
  Storage& storage = array.storage();
  if (use != Use::kRead) {
    if (storage.read_only())
      Fail(ErrorCode::kInvalidState, {"the array was imported read-only, and cannot be written"});
    storage.version.fetch_add(1, std::memory_order_relaxed);
  }
  if (use == Use::kUpdate) task.RequireDefinedInputs();
  if (use == Use::kReplace && storage.is_gradient() && !task.HasDeclared(storage.var))
    storage.gradient_log.NoteAssignment();
  if (storage.is_shared.load(std::memory_order_relaxed)) task.RequireCaller();
  task.Declare(storage.var, use == Use::kReplace && !array.IsWholeStorage() ? Use::kUpdate : use, storage.bytes());
}

NDArray NDArray::Allocate(ArraySpec spec, DeviceId device, const char* purpose) {
  Validate(spec);
  // Under a limit, running ahead of the queue could take memory that queued work is about to free, or to need.
  if (PoolFor(device).has_limit()) Engine::Get().Drain();
  std::unique_ptr<const Buffer::Note> note;
  if (auto origin = CallOrigin::Current()) note = std::make_unique<Buffer::Note>(Buffer::Note{std::move(origin), spec});
  auto storage = std::make_shared<Storage>(device, spec.bytes(), purpose, std::move(note));
  return {std::move(storage), 0, std::move(spec)};
}

NDArray NDArray::Untouched(ArraySpec spec, DeviceId device, const char* purpose) {
  NDArray array = Allocate(std::move(spec), device, purpose);
  array.storage().pool().device().FillBytes(array.storage().block(), 0);
  return array;
}

NDArray NDArray::FromHost(ArraySpec spec, DeviceId device, const void* data, const char* purpose) {
  NDArray array = Allocate(std::move(spec), device, purpose);
  array.CopyFromHost(data);
  return array;
}

DeviceId NDArray::device() const { return storage_->id(); }

Claim NDArray::ClaimFor(Holder holder) const { return {storage_ ? storage_->buffer() : nullptr, holder}; }

bool NDArray::IsWholeStorage() const { return spec_.bytes() == storage_->bytes(); }

void NDArray::Wait() const {
  RunOnHost("waiting", *this, Use::kRead, [](Device& device, const Operand&, ScratchSource&) { device.Finish(); });
}

void NDArray::CopyToHost(void* to) const {
  RunOnHost(
      "copying to the host", *this, Use::kRead,
      [to](Device& device, const Operand& array, ScratchSource& scratch) { device.CopyToHost(array, to, scratch); });
}

void NDArray::CopyFromHost(const void* from) const {
  RunOnHost("copying from the host", *this, Use::kReplace,
            [from](Device& device, const Operand& array, ScratchSource& scratch) {
              device.CopyFromHost(from, array, scratch);
            });
}

std::byte* NDArray::Share() const {
  std::byte* address = nullptr;
  const auto pin = [&](Device& device, const Operand& array, ScratchSource& scratch) {
    device.MakePlain(array, scratch);
    device.Finish();
    array.block->stays_plain = true;
    storage_->is_shared = true;
    address = array.block->data + array.byte_offset;
  };
  // It needs the storage to itself, but changes no value, so the version stays.
  HostTask task("sharing", *this, pin);
  task.Declare(storage_->var, Use::kUpdate, 0);
  Engine::Get().RunAndRaise(task);
  return address;
}

void MoveContents(NDArray from, const NDArray& to, int64_t submitter) {
  MoveTask task(std::move(from), to, submitter);
  Engine::Get().Submit(task);
}

}  // namespace tn
