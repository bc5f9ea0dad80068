#include "core/data/reader.h"

#include <numeric>

#include "core/engine/engine.h"
#include "core/ndarray/array_task.h"
#include "kernels/cpu/runtime/thread_pool.h"

namespace tn {
namespace {

constexpr int64_t kCostOfAnElement = 16;                // Parsing or decoding, beside an addition.
constexpr uint64_t kChangeStreams = uint64_t{1} << 63;  // Apart from those that shuffle.

const SourceKind& FindKind(std::string_view name) {
  static const auto& kinds = *new std::array{CsvKind(), MnistKind(), ImageRecordKind(), ImageFolderKind()};
  std::string known;
  for (const SourceKind& kind : kinds) {
    if (kind.name == name) return kind;
    AppendItem(known, {kind.name});
  }
  Fail(ErrorCode::kNotSupported, {"unknown reader '", name, "'; the readers are ", known});
}

bool NamesAFile(const SourceKind& kind, std::string_view option) {
  for (std::string_view names = kind.paths; !names.empty();) {
    if (TakeField(names, ' ') == option) return true;
  }
  return false;
}

[[noreturn]] void RefuseOption(const SourceKind& kind, std::string_view option) {
  std::string known;
  for (std::string_view names = kind.paths; !names.empty();) AppendItem(known, {TakeField(names, ' ')});
  for (const AttrDef& def : kind.attrs.defs()) AppendItem(known, {def.name});
  Fail(ErrorCode::kInvalidArgument, {"unknown attribute '", option, "'; the attributes are ", known});
}

}  // namespace

// A task, so that it counts as a running kernel for fork and for changes to the thread pool.
class Reader::FillTask final : public Task {
 public:
  FillTask(Batch arrays, std::shared_ptr<const Source> source, std::vector<int64_t> samples, RandomStream random)
      : Task("a reader", 0),
        batch(std::move(arrays)),
        source_(std::move(source)),
        samples_(std::move(samples)),
        random_(random) {
    DeclareArray(*this, batch.data, Use::kReplace);
    DeclareArray(*this, batch.label, Use::kReplace);
  }

  Batch batch;
  std::shared_ptr<bool> filled;  // If there is one, it reports the outcome in place of an error.

 private:
  void Run() override {
    const auto row_of = [&](const NDArray& array, int64_t row) {
      return array.storage().block().data + array.spec().bytes() / std::ssize(samples_) * row;
    };
    try {
      cpu::ParallelFor(std::ssize(samples_), kCostOfAnElement * source_->data_shape.elements(),
                       [&](int64_t begin, int64_t end) {
                         for (int64_t row = begin; row < end; ++row)
                           source_->Load(samples_[row], random_, row_of(batch.data, row), row_of(batch.label, row));
                       });
      if (filled) *filled = true;
    } catch (...) {
      if (!filled) throw;
    }
  }

  std::shared_ptr<const Source> source_;
  std::vector<int64_t> samples_;
  RandomStream random_;
};

std::string SourceOptions::RequiredPath(const std::string& name) const {
  TN_REQUIRE(!Path(name).empty(), "option '", name, "' is required");
  return Path(name);
}

Shape SourceOptions::SampleShape(std::string_view name) const {
  const Ints& sizes = attrs.IntList(name);
  const Shape shape(sizes.begin(), sizes.end());
  Validate({shape});
  TN_REQUIRE(shape.elements() > 0, name, " cannot be ", shape);
  return shape;
}

void Source::Identify(int64_t index, Digest& digest) const {
  const int64_t data_bytes = ArraySpec{data_shape, dtype}.bytes();
  std::vector<std::byte> bytes(data_bytes + ArraySpec{label_shape, label_dtype}.bytes());
  Load(index, {}, bytes.data(), &bytes[data_bytes]);
  digest.Add(bytes);
}

AttrSchema ReaderAttrs(std::initializer_list<AttrDef> own) {
  using enum AttrType;
  const AttrSchema common{
      {"seed", kInt, "0", ""},       {"num_parts", kInt, "1", ""},       {"part_index", kInt, "0", ""},
      {"dtype", kDType, "None", ""}, {"round_batch", kHint, "None", ""}, {"prefetch_buffer", kInt, "None", ""},
      {"ctx", kHint, "None", ""},    {"label_dtype", kDType, "None", ""}};
  return common.With(own);
}

Reader::Reader(std::string_view kind, std::span<const std::pair<std::string_view, std::string_view>> options)
    : kind_(FindKind(kind)) {
  SourceOptions given{Attrs(kind_.attrs)};
  const Attrs& attrs = given.attrs;
  try {
    for (const auto& [name, text] : options) {
      if (NamesAFile(kind_, name)) {
        given.paths[std::string(name)] = text;
      } else if (kind_.attrs.Find(name) >= 0) {
        given.attrs.Parse(name, text);
      } else {
        RefuseOption(kind_, name);
      }
    }
    attrs.RequireComplete();
    batch_size_ = attrs.Int("batch_size");
    pads_ = !attrs.Offers("last_batch_handle") || attrs.Choice("last_batch_handle") == "pad";
    const int64_t parts = attrs.Int("num_parts");
    const int64_t part = attrs.Int("part_index");
    TN_REQUIRE(batch_size_ > 0, "batch_size must be positive, not ", batch_size_);
    TN_REQUIRE(part >= 0 && part < parts && parts <= INT32_MAX, "there is no part ", part, " of ", parts);
    source_ = kind_.open(given);
    ChooseRange(part, parts);
    Validate(data_spec());
    Validate(label_spec());
    TN_REQUIRE(batch_count() > 0, count_, " samples are too few for a batch of ", batch_size_);
  } catch (const Error& error) {
    Fail(error.code(), {kind_.name, ": ", error.what()});
  }
  most_ahead_ =
      attrs.Has("prefetch_buffer") ? std::min(attrs.Int("prefetch_buffer"), batch_count()) : kind_.batches_ahead;
  shuffles_ = attrs.Bool("shuffle");
  seed_ = static_cast<uint64_t>(attrs.Int("seed"));
  change_seed_ = attrs.Offers("seed_aug") ? static_cast<uint64_t>(attrs.Int("seed_aug")) : seed_;
}

Reader::Reader(const Reader& whole, int64_t part, int64_t parts)
    : kind_(whole.kind_),
      source_(whole.source_),
      batch_size_(whole.batch_size_),
      most_ahead_(whole.most_ahead_),
      pads_(whole.pads_),
      shuffles_(whole.shuffles_),
      seed_(whole.seed_),
      change_seed_(whole.change_seed_) {
  // This goes by the shortest part, so that all ranks raise together.
  TN_REQUIRE(source_->count / parts >= (pads_ ? 1 : batch_size_), kind_.name, ": ", source_->count,
             " samples cannot give ", parts, " ranks a batch of ", batch_size_);
  ChooseRange(part, parts);
}

void Reader::ChooseRange(int64_t part, int64_t parts) {
  const auto start = [&](int64_t index) {
    return source_->count / parts * index + source_->count % parts * index / parts;
  };
  first_ = start(part);
  count_ = start(part + 1) - first_;
}

std::vector<int64_t> Reader::SamplesOf(int64_t pass, int64_t batch) {
  std::vector<int64_t> samples(batch_size_);
  const std::scoped_lock lock(mutex_);
  if (!kind_.reshuffles) pass = 0;
  if (shuffles_ && ordered_pass_ != pass) {
    order_.resize(count_);
    std::iota(order_.begin(), order_.end(), 0);
    for (int64_t last = count_ - 1; last > 0; --last) {
      const auto words = Philox({seed_, static_cast<uint64_t>(pass)}, last);
      std::swap(order_[last], order_[(uint64_t{words[0]} << 32 | words[1]) % (last + 1)]);
    }
    ordered_pass_ = pass;
  }
  for (int64_t row = 0; row < batch_size_; ++row) {
    const int64_t position = (batch * batch_size_ + row) % count_;
    samples[row] = first_ + (shuffles_ ? order_[position] : position);
  }
  return samples;
}

std::unique_ptr<Reader::FillTask> Reader::Prepare(int64_t pass, int64_t batch) {
  Batch arrays{NDArray::Allocate(data_spec(), {}, "a reader"), NDArray::Allocate(label_spec(), {}, "a reader"),
               std::max<int64_t>((batch + 1) * batch_size_ - count_, 0)};
  return std::make_unique<FillTask>(std::move(arrays), source_, SamplesOf(pass, batch),
                                    RandomStream{change_seed_, kChangeStreams | static_cast<uint64_t>(pass)});
}

std::optional<Reader::Batch> Reader::TakeAhead(int64_t pass, int64_t batch) {
  std::list<Ahead> dropped;  // Their arrays go once the lock is free.
  {
    const std::scoped_lock lock(mutex_);
    for (auto next = ahead_.begin(); next != ahead_.end();) {
      const auto each = next++;
      if (each->pass != pass || each->number <= batch || each->number > batch + most_ahead_)
        dropped.splice(dropped.end(), ahead_, each);
    }
  }
  const auto found = std::find_if(dropped.begin(), dropped.end(),
                                  [&](const Ahead& each) { return each.pass == pass && each.number == batch; });
  if (found == dropped.end()) return std::nullopt;
  found->batch.data.Wait();
  return *found->filled ? std::optional(std::move(found->batch)) : std::nullopt;
}

// Lack of memory only ends the reading ahead.
void Reader::ReadAhead(int64_t pass, int64_t first) try {
  for (int64_t number = first; number < std::min(first + most_ahead_, batch_count()); ++number) {
    {
      const std::scoped_lock lock(mutex_);
      if (std::ssize(ahead_) >= most_ahead_) return;
      if (std::any_of(ahead_.begin(), ahead_.end(), [&](const Ahead& each) { return each.number == number; })) continue;
    }
    std::unique_ptr<FillTask> task = Prepare(pass, number);
    task->filled = std::make_shared<bool>(false);
    const Batch& arrays = task->batch;
    Ahead ahead{pass,
                number,
                arrays,
                task->filled,
                {arrays.data.ClaimFor(Holder::kObject), arrays.label.ClaimFor(Holder::kObject)}};
    Engine::Get().SubmitToWorker(std::move(task));
    const std::scoped_lock lock(mutex_);
    if (std::ssize(ahead_) < most_ahead_) ahead_.push_back(std::move(ahead));
  }
} catch (...) {
  if (CurrentError().code != ErrorCode::kOutOfMemory) throw;
}

Reader::Batch Reader::Read(int64_t pass, int64_t batch) {
  if (pass < 0 || batch < 0 || batch >= batch_count())
    Fail(ErrorCode::kOutOfRange, {"there is no batch ", batch, " of pass ", pass, ": a pass has ", batch_count()});
  std::optional<Batch> result = TakeAhead(pass, batch);
  if (result) {
    source_->RequireUnchanged(SamplesOf(pass, batch));
  } else {
    const std::unique_ptr<FillTask> task = Prepare(pass, batch);
    Engine::Get().RunAndRaise(*task);
    result = task->batch;
  }
  if (Engine::Get().mode() != EngineMode::kInline) ReadAhead(pass, batch + 1);
  return *std::move(result);
}

}  // namespace tn
