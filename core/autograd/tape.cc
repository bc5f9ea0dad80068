#include "core/autograd/tape.h"

#include "core/memory/release.h"
#include "core/ndarray/storage.h"

namespace tn {
namespace {

uint32_t ShortVersionOf(const NDArray& array) {
  return static_cast<uint32_t>(array.storage().version.load(std::memory_order_relaxed));
}

}  // namespace

bool Edge::IsLive() const { return node && !node->freed.load(std::memory_order_relaxed); }

TapeEntry::~TapeEntry() {
  for (Edge& edge : inputs) ReleaseFlat(std::move(edge.node));
}

TapeEntry::Saved TapeEntry::Saved::Now(const NDArray& array) {
  return {array, array.storage().version.load(std::memory_order_relaxed), array.ClaimFor(Holder::kTape)};
}

int TapeEntry::Save(const NDArray& array) {
  saved.push_back(Saved::Now(array));
  return saved.size() - 1;
}

ForkSafeMutex& TapeMutex() {
  static ForkSafeMutex& mutex = *new ForkSafeMutex;
  return mutex;
}

Variable AsLeaf(const NDArray& data, GradientRequest request, NDArray gradient) {
  if (request == GradientRequest::kNull) return {data};
  TN_REQUIRE(gradient.spec() == data.spec(), "the gradient of an array of ", data.spec(), " cannot be ",
             gradient.spec());
  auto node = std::make_shared<Node>();
  node->request = request;
  node->gradient = std::move(gradient);
  node->gradient_claim = node->gradient.ClaimFor(Holder::kObject);
  ++node->gradient.storage().attachments;
  node->gradient.storage().var.is_gradient = true;
  return {data, {std::move(node)}};
}

void Attach(std::shared_ptr<TapeEntry> entry, const VariableList& inputs, Variables& outputs) {
  for (const Variable* input : inputs) entry->inputs.push_back(input->edge.IsLive() ? input->edge : Edge{});
  entry->output_count = outputs.size();
  auto node = std::make_shared<Node>();
  node->entry = std::move(entry);
  for (int index = 0; index < outputs.size(); ++index)
    outputs[index].edge = {node, index, ShortVersionOf(outputs[index].data)};
}

bool AnyLive(const VariableList& variables) {
  return std::any_of(variables.begin(), variables.end(), [](const Variable* v) { return v->edge.IsLive(); });
}

bool HasChangedSinceRecorded(const Variable& variable) {
  const Edge& edge = variable.edge;
  return edge.IsLive() && !edge.node->is_leaf() && edge.version != ShortVersionOf(variable.data);
}

}  // namespace tn
