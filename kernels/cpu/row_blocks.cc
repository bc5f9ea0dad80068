#include "kernels/cpu/row_blocks.h"

#include <cstring>
#include <vector>

#include "kernels/common/epilogue.h"
#include "kernels/cpu/layout.h"

namespace tn::cpu {
namespace {

// About the elements of a block's largest array. It does not depend on the threads, so no result does.
constexpr int64_t kBlockElements = 1 << 16;
// Weights are converted again for each block, so a block has at least this many times their elements.
constexpr int64_t kBlockPerWeight = 4;

// The first output and the listed inputs begin with the same `axes` axes, which together number the rows.
struct RowRule {
  int axes = 0;
  SmallVector<int, 3> inputs;
  int64_t weights = 0;
  int64_t unit = 1;             // A block has a multiple of this many rows.
  bool checks_indices = false;  // The kernel may throw in any block.
};

RowRule RuleFor(const Launch& launch) {
  const Attrs& attrs = launch.attrs;
  const auto shape = [&](int input) -> const Shape& { return launch.inputs[input].spec->shape; };
  const int rank = launch.outputs[0].spec->shape.rank();
  const auto axis = [&](int of_rank) { return attrs.Offers("axis") ? ResolveAxis(attrs.Int("axis"), of_rank) : 0; };
  const auto with_epilogue = [&](RowRule rule) {
    if (Epilogue::Of(attrs).reads_other()) rule.inputs.push_back(static_cast<int>(launch.inputs.size()) - 1);
    return rule;
  };
  switch (launch.kernel) {
    case Kernel::kSoftmax:
    case Kernel::kLogSoftmax:
    case Kernel::kResample:
      return {axis(rank), {0}};
    case Kernel::kSoftmaxGradient:
      return {axis(rank), {0, 1}};
    case Kernel::kSoftmaxOutput:
      return {1, {0, 1}};
    case Kernel::kLayerNorm:
      return {.axes = rank - 1, .inputs = {0}, .unit = attrs.Bool("by_row") ? shape(1)[0] : 1};
    case Kernel::kBatchNorm:
      if (launch.training && !attrs.Bool("use_global_stats")) return {};
      return with_epilogue({axis(rank), {0}});
    case Kernel::kPooling:
      return {1, {0}};
    case Kernel::kPoolingGradient:
      return {1, {0, 1, 2}};
    case Kernel::kConvolution:
    case Kernel::kConvolutionDataGradient:
      return with_epilogue({1, {0}, shape(1).elements()});
    case Kernel::kFullyConnected:
      return with_epilogue({rank - 1, {0}, shape(1).elements()});
    case Kernel::kMatrixProduct:
      if (shape(0).elements(0, rank - 2) > 1) return with_epilogue({rank - 2, {0, 1}});
      return attrs.Bool("transpose_a") ? RowRule{} : with_epilogue({rank - 1, {0}, shape(1).elements()});
    case Kernel::kOneHot:
      return {.axes = rank - 1, .inputs = {0}, .checks_indices = true};
    case Kernel::kPickGradient:
      return {.axes = axis(rank), .inputs = {0, 1}, .checks_indices = true};
    case Kernel::kPick:  // This and the next convert only their indices.
      if (shape(1).elements() <= kBlockElements) return {};
      return {.axes = axis(shape(0).rank()), .inputs = {0, 1}, .checks_indices = true};
    case Kernel::kTake:
      if (shape(1).elements() <= kBlockElements || axis(shape(0).rank()) != 0) return {};
      return {.axes = shape(1).rank(), .inputs = {1}, .checks_indices = true};
    default:
      return {};
  }
}

bool IsNarrow(const Operand& array) { return array.spec->dtype != ComputeType(array.spec->dtype); }

// Whether writing one block of the output could change what a later block reads.
bool Interferes(const Operand& output, const Operand& input, bool is_divided) {
  const auto begin = reinterpret_cast<uintptr_t>(AddressOf(output));
  const auto other = reinterpret_cast<uintptr_t>(AddressOf(input));
  if (other >= begin + output.spec->bytes() || begin >= other + input.spec->bytes()) return false;
  return !is_divided || other != begin || *input.spec != *output.spec;
}

// The rows in a block, or 0 to run the launch whole.
int64_t RowsPerBlock(const Launch& launch, const RowRule& rule) {
  const Operand& output = launch.outputs[0];
  if (rule.axes <= 0 || output.spec->shape.elements() == 0) return 0;
  const Shape leading = output.spec->shape.Range(0, rule.axes);
  int64_t widest = output.spec->shape.From(rule.axes).elements();
  for (int index = 0; index < std::ssize(launch.inputs); ++index) {
    const Operand& input = launch.inputs[index];
    const bool is_divided = std::find(rule.inputs.begin(), rule.inputs.end(), index) != rule.inputs.end();
    if (Interferes(output, input, is_divided)) return 0;
    const Layout layout = input.block->layout;
    if (!is_divided) {
      if (!layout.plain()) return 0;  // Each block would rearrange all of it.
      continue;
    }
    const Shape& shape = input.spec->shape;
    if (shape.rank() < rule.axes || shape.Range(0, rule.axes) != leading) return 0;
    const int64_t row = shape.From(rule.axes).elements();
    if (!layout.plain() && !(IsStoredAs(input, layout) && row % (layout.channels * layout.pixels) == 0)) return 0;
    widest = std::max(widest, row);
  }
  const int64_t most = std::max<int64_t>(1, std::max(kBlockElements, kBlockPerWeight * rule.weights) / widest);
  const int64_t even = CeilDiv(leading.elements(), CeilDiv(leading.elements(), most));
  const int64_t rows = CeilDiv(even, rule.unit) * rule.unit;
  return rows < leading.elements() ? rows : 0;
}

// Gives each block the memory that the one before it had.
class ReusedScratch final : public ScratchSource {
 public:
  explicit ReusedScratch(ScratchSource& source) : source_(source) {}

  void Rewind() { next_ = 0; }

  std::byte* Allocate(int64_t bytes) override {
    if (next_ == loans_.size() || std::ssize(loans_[next_]) < bytes) {
      const std::span loan(source_.Allocate(bytes), bytes);
      loans_.insert(loans_.begin() + static_cast<int64_t>(next_), loan);
    }
    return loans_[next_++].data();
  }

 private:
  ScratchSource& source_;
  std::vector<std::span<std::byte>> loans_;
  size_t next_ = 0;
};

void Rearrange(const Operand& array, Layout layout, ScratchSource& scratch) {
  if (array.block->layout == layout) return;
  MakeBlockPlain(array, scratch);
  if (layout.plain()) return;
  std::byte* arranged = scratch.Allocate(array.block->bytes);
  ToChannelsLast(array.block->data, arranged, SizeOf(array.spec->dtype), array.spec->shape.elements(), layout);
  std::memcpy(array.block->data, arranged, array.block->bytes);
}

class BlockRunner {
 public:
  BlockRunner(const Launch& launch, RowRule rule, void (*kernel)(Call&))
      : launch_(launch), rule_(std::move(rule)), kernel_(kernel), scratch_(launch.scratch) {}

  // A trial writes its results to scratch memory. Returns the layout of the results, which is the first block's.
  Layout RunAll(int64_t rows_per_block, bool is_trial) {
    const Operand& output = launch_.outputs[0];
    const int64_t rows = output.spec->shape.elements(0, rule_.axes);
    const int64_t row_bytes = output.spec->bytes() / rows;
    Layout layout;
    for (int64_t first = 0; first < rows; first += rows_per_block) {
      scratch_.Rewind();
      const ArraySpec spec = SpecOfRows(output, std::min(rows_per_block, rows - first));
      Block block{.data = is_trial ? scratch_.Allocate(spec.bytes()) : AddressOf(output) + first * row_bytes,
                  .bytes = spec.bytes(),
                  .layout = {},
                  .stays_plain = output.block->stays_plain || !IsWholeBlock(output)};
      const Operand part{&block, 0, &spec};
      RunBlock(first, part);
      if (first == 0) layout = block.layout;
      Rearrange(part, layout, scratch_);
    }
    return layout;
  }

 private:
  // The rank stays the same, so that attributes keep their meaning.
  ArraySpec SpecOfRows(const Operand& array, int64_t rows) const {
    return {Shape::Filled(rule_.axes - 1, 1).Then({rows}).Then(array.spec->shape.From(rule_.axes)), array.spec->dtype};
  }

  void RunBlock(int64_t first, const Operand& output) {
    std::vector<Operand> inputs(launch_.inputs.begin(), launch_.inputs.end());
    std::vector<Operand> outputs(launch_.outputs.begin(), launch_.outputs.end());
    std::vector<ArraySpec> specs(inputs.size());
    for (const int index : rule_.inputs) {
      Operand& input = inputs[index];
      input.byte_offset += first * SpecOfRows(input, 1).bytes();
      specs[index] = SpecOfRows(input, output.spec->shape[rule_.axes - 1]);
      input.spec = &specs[index];
    }
    outputs[0] = output;
    const Launch part{launch_.kernel, launch_.element, launch_.rule,     launch_.precision, launch_.attrs,
                      inputs,         outputs,         launch_.training, launch_.random,    scratch_};
    Call call(part);
    kernel_(call);
    call.Finish();
  }

  const Launch& launch_;
  RowRule rule_;
  void (*kernel_)(Call&);
  ReusedScratch scratch_;
};

}  // namespace

bool RunInRowBlocks(const Launch& launch, void (*kernel)(Call&)) {
  if (launch.inputs.empty() || launch.outputs.empty()) return false;
  const Operand& output = launch.outputs[0];
  if (!IsNarrow(output) && std::none_of(launch.inputs.begin(), launch.inputs.end(), IsNarrow)) return false;
  const RowRule rule = RuleFor(launch);
  const int64_t rows = RowsPerBlock(launch, rule);
  if (rows == 0) return false;
  if (!IsWholeBlock(output)) MakeBlockPlain(output, launch.scratch);
  BlockRunner runner(launch, rule, kernel);
  if (rule.checks_indices) runner.RunAll(rows, true);  // A bad index must leave the output as it was.
  output.block->layout = runner.RunAll(rows, false);
  return true;
}

}  // namespace tn::cpu
