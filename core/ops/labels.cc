#include "core/ops/labels.h"

#include "kernels/base/error.h"

namespace tn {
namespace {

// Whether each boundary between two axes of `coarse` is also one of `fine`, which has as many elements.
bool Merges(const Shape& coarse, const Shape& fine) {
  int64_t wanted = 1;
  int64_t reached = 1;
  int axis = 0;
  for (const int64_t size : coarse) {
    wanted *= size;
    while (reached < wanted) reached *= fine[axis++];
    if (reached != wanted) return false;
  }
  return true;
}

bool BroadcastsTo(const Shape& shape, const Shape& target) {
  const int added = target.rank() - shape.rank();
  for (int axis = 0; axis < shape.rank() && added >= 0; ++axis) {
    if (shape[axis] != 1 && shape[axis] != target[axis + added]) return false;
  }
  return added >= 0;
}

}  // namespace

bool ShapesPair(const Shape& a, const Shape& b) {
  return a.elements() == b.elements() && (a.elements() == 0 || Merges(a, b) || Merges(b, a));
}

void RequireLabelsFit(const Shape& labels, const Shape& wanted, const Shape& predictions) {
  TN_REQUIRE(ShapesPair(labels, wanted), "labels of shape ", labels, " do not fit predictions of shape ", predictions);
}

Value WholeNumbers(Value values, const char* kind, int64_t low, int64_t high) {
  return Apply("_whole_numbers", {values}, {{"kind", kind}, {"low", low}, {"high", high}});
}

Value ClassLabels(Value labels, int64_t classes, Value weights) {
  if (!weights) return WholeNumbers(labels, "label", 0, classes - 1);
  return Apply("_whole_numbers", {labels, weights},
               {{"kind", "label"}, {"low", 0}, {"high", classes - 1}, {"use_weight", true}});
}

Value FittedWeights(Value weights, const Shape& shape) {
  if (BroadcastsTo(weights.shape(), shape)) return weights;
  TN_REQUIRE(ShapesPair(weights.shape(), shape), "weights of shape ", weights.shape(),
             " do not broadcast to the shape of the losses, ", shape);
  return Reshape(weights, shape);
}

}  // namespace tn
