// Operators that keep the elements and their order, and change only the shape.
#include "core/ops/registry.h"
#include "kernels/shared/axes.h"

namespace tn {
namespace {

using enum AttrType;

// Replaces the one -1 in `shape`, if there is one, so that it has `elements` elements.
Shape ResolveUnknown(Shape shape, int64_t elements) {
  int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown == shape.end()) return shape;
  TN_REQUIRE(std::count(shape.begin(), shape.end(), -1) == 1, "only one dimension of ", shape, " can be -1");
  const Shape given = shape;
  *unknown = 1;
  Validate({shape});
  TN_REQUIRE(shape.elements() > 0 && elements % shape.elements() == 0, "cannot reshape ", elements, " elements to ",
             given);
  *unknown = elements / shape.elements();
  return shape;
}

Shape ApplyCodes(const Shape& source, const Ints& codes) {
  Shape result;
  int cursor = 0;
  const auto next = [&] {
    TN_REQUIRE(cursor < source.rank(), "shape ", codes, " refers to more dimensions than the input has");
    return source[cursor++];
  };
  for (int index = 0; index < codes.size(); ++index) {
    const int64_t code = codes[index];
    if (code > 0 || code == -1) {
      result.push_back(code);
      ++cursor;
    } else if (code == 0) {
      result.push_back(next());
    } else if (code == -2) {
      while (cursor < source.rank()) result.push_back(next());
    } else if (code == -3) {
      const int64_t first = next();
      result.push_back(first * next());
    } else {
      TN_REQUIRE(code == -4, "shape ", codes, " has a value below -4");
      TN_REQUIRE(index + 2 < codes.size(), "in shape ", codes, ", -4 must be followed by two sizes");
      const int64_t whole = next();
      const Shape parts = ResolveUnknown({codes[index + 1], codes[index + 2]}, whole);
      TN_REQUIRE(CheckedMultiply(parts[0], parts[1]) == whole, "cannot split a dimension of ", whole, " into ", parts);
      result = result.Then(parts);
      index += 2;
    }
  }
  return ResolveUnknown(result, source.elements());
}

Shape Reversed(Shape shape) {
  std::reverse(shape.begin(), shape.end());
  return shape;
}

Shape ReshapeTarget(const Attrs& attrs, const Shape& source) {
  const Ints& codes = attrs.IntList("shape");
  if (!codes.empty()) {
    return attrs.Bool("reverse") ? Reversed(ApplyCodes(Reversed(source), Reversed(codes))) : ApplyCodes(source, codes);
  }
  Shape target = attrs.IntList("target_shape");
  TN_REQUIRE(!target.empty(), "shape must not be empty");
  std::replace(target.begin(), target.end(), int64_t{0}, int64_t{-1});
  if (attrs.Bool("keep_highest")) target[0] = source[ResolveAxis(0, source.rank())];
  return ResolveUnknown(target, source.elements());
}

// The dimensions that a pair of optional bounds selects.
std::pair<int, int> AxisRange(const Attrs& attrs, const char* begin_name, const char* end_name, int rank) {
  const auto bound = [&](const char* name, int fallback) {
    const int64_t value = attrs.Has(name) ? attrs.Int(name) : fallback;
    TN_REQUIRE(value >= -rank && value <= rank, name, " is ", value, ", which is out of range for rank ", rank);
    return static_cast<int>(value < 0 ? value + rank : value);
  };
  const std::pair range(bound(begin_name, 0), bound(end_name, rank));
  TN_REQUIRE(range.first <= range.second, begin_name, " is beyond ", end_name);
  return range;
}

Values Squeeze(const ComposeContext& c) {
  const Shape& shape = c.shape(0);
  const Ints& axes = c.attrs().IntList("axis");
  TN_REQUIRE(axes.empty() || ReducedShape(shape, axes, false) == shape, "axes ", axes, " do not all have size 1");
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool removed = axes.empty() ? shape[axis] == 1 : axes.Contains(axis) || axes.Contains(axis - shape.rank());
    if (!removed) result.push_back(shape[axis]);
  }
  return {Reshape(c.input(0), result)};
}

Value Size(const ComposeContext& c, int64_t size) {
  return Full(c.builder(), {{1}, DType::kInt64}, static_cast<double>(size));
}

void Define(AddOp add) {
  add({.name = "_reshape",
       .doc = "The same elements in exactly the given shape.",
       .attrs = {{"shape", kInts, nullptr, "The new shape."}},
       .infer = [](const InferContext& c) -> Specs {
         const ArraySpec result{c.attrs().IntList("shape"), c.dtype(0)};
         Validate(result);
         TN_REQUIRE(result.shape.elements() == c.shape(0).elements(), "cannot reshape ", c.shape(0), " to ",
                    result.shape);
         return {result};
       },
       .kernel = Kernel::kCopyReshaped,
       .view = [](const InferContext&) { return std::optional<int64_t>(0); },
       .gradient = [](const GradContext& g, int) { return Reshape(g.out_grad(), g.shape(0)); },
       .samples = "(2,3) shape=(3,1,2); (0,2) shape=(3,0)"});

  add({.name = "Reshape",
       .aliases = "reshape",
       .doc = "The same elements in another shape. A cursor walks the input's dimensions: a positive size or -1 "
              "(inferred) "
              "skips one, 0 copies one, -2 copies the rest, -3 merges two, and -4 splits one into the next two sizes.",
       .attrs = {{"shape", kInts, "()", "The new shape, which may hold the codes above."},
                 {"reverse", kBool, "False", "Walk both shapes from the right."},
                 {"target_shape", kInts, "()", "The old form of shape, in which 0 is inferred."},
                 {"keep_highest", kBool, "False", "With target_shape, keep the first dimension."}},
       .compose = [](const ComposeContext& c) -> Values {
         return {Reshape(c.input(0), ReshapeTarget(c.attrs(), c.shape(0)))};
       },
       .samples = "(2,3,4) shape=(0,-1); (2,3,4) shape=(-3,-2); (2,3,4) shape=(0,0,-4,-1,2); "
                  "(2,3,4) shape=(-1,0) reverse=True; (2,3,4) target_shape=(9,0) keep_highest=True"});

  add({.name = "Flatten",
       .aliases = "flatten",
       .doc = "Merges all dimensions after the first.",
       .compose = [](const ComposeContext& c) -> Values {
         const AxisSplit rows(c.shape(0), ResolveAxis(0, c.shape(0).rank()));
         return {Reshape(c.input(0), {rows.length, rows.inner})};
       },
       .samples = "(2,3,2); (4,)"});

  add({.name = "reshape_like",
       .doc = "Gives lhs the shape of rhs, or replaces a range of its dimensions by a range of those of rhs.",
       .inputs = "lhs rhs",
       .attrs = {{"lhs_begin", kInt, "None", "The first dimension to replace."},
                 {"lhs_end", kInt, "None", "The end of the dimensions to replace."},
                 {"rhs_begin", kInt, "None", "The first dimension to take."},
                 {"rhs_end", kInt, "None", "The end of the dimensions to take."}},
       .compose = [](const ComposeContext& c) -> Values {
         const auto [first, last] = AxisRange(c.attrs(), "lhs_begin", "lhs_end", c.shape(0).rank());
         const auto [from, to] = AxisRange(c.attrs(), "rhs_begin", "rhs_end", c.shape(1).rank());
         return {Reshape(c.input(0),
                         c.shape(0).Range(0, first).Then(c.shape(1).Range(from, to)).Then(c.shape(0).From(last)))};
       },
       .samples = "(6,) (2,3); (6,2) (2,3,5) lhs_end=1 rhs_end=-1"});

  add({.name = "expand_dims",
       .doc = "Inserts a dimension of size 1.",
       .attrs = {{"axis", kInt, nullptr, "Its position in the result."}},
       .compose = [](const ComposeContext& c) -> Values {
         return {
             Reshape(c.input(0), c.shape(0).Inserting(ResolveAxis(c.attrs().Int("axis"), c.shape(0).rank() + 1), 1))};
       },
       .samples = "(2,3) axis=1; (2,3) axis=-1"});

  add({.name = "shape_array",
       .doc = "The array's shape, as an int64 vector.",
       .compose = [](const ComposeContext& c) -> Values {
         Values sizes{Full(c.builder(), {{0}, DType::kInt64}, 0)};
         for (const int64_t size : c.shape(0)) sizes.push_back(Size(c, size));
         return {Apply("Concat", sizes, {{"dim", 0}})};
       },
       .graph = {.output_type = Always<DType::kInt64>},
       .samples = "(2,3)"});

  add({.name = "size_array",
       .doc = "The number of elements, as an int64 vector of one.",
       .compose = [](const ComposeContext& c) -> Values { return {Size(c, c.shape(0).elements())}; },
       .graph = {.output_type = Always<DType::kInt64>},
       .samples = "(2,3)"});

  add({.name = "squeeze",
       .doc = "Removes dimensions of size 1.",
       .attrs = {{"axis", kInts, "None", "Which ones; by default all."}},
       .compose = Squeeze,
       .samples = "(1,3,1); (1,3,1) axis=-1; (1,1)"});
}

const OpFamily kFamily(Define);

}  // namespace
}  // namespace tn
