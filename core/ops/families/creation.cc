// Constant arrays and ranges.
#include "core/ops/creation.h"

#include <cmath>

#include "core/ops/registry.h"

namespace tn {
namespace {

using enum AttrType;
using namespace creation;

Specs InferRange(const InferContext& c) {
  const Attrs& attrs = c.attrs();
  TN_REQUIRE(attrs.Float("step") != 0, "step cannot be 0");
  TN_REQUIRE(attrs.Int("repeat") > 0, "repeat must be positive, not ", attrs.Int("repeat"));
  TN_REQUIRE(!attrs.Bool("infer_range"), "infer_range is not supported");
  const double distance = attrs.Has("stop") ? attrs.Float("stop") - attrs.Float("start") : attrs.Float("start");
  const double count = std::ceil(distance / attrs.Float("step"));
  TN_REQUIRE(count < 0x1p62, "a range of ", count, " values is not possible");
  return {{{CheckedMultiply(static_cast<int64_t>(std::max(count, 0.0)), attrs.Int("repeat"))}, attrs.Type("dtype")}};
}

void Define(AddOp add) {
  add({.name = "_full",
       .doc = "An array filled with one value.",
       .inputs = "",
       .attrs = {kShape, kContext, kType, {"value", kFloat, nullptr, "The value."}},
       .infer = FromAttrs,
       .kernel = Kernel::kFill,
       .samples = "shape=(2,3) value=1.5; shape=(0,) value=1"});
  add({.name = "_zeros",
       .doc = "An array of zeros.",
       .inputs = "",
       .attrs = {kShape, kContext, kType},
       .compose = [](const ComposeContext& c) { return c.DelegateAll("_full", {}, {{"value", 0}}); },
       .graph = {.fill = 0},
       .samples = "shape=(2,3)"});
  add({.name = "_ones",
       .doc = "An array of ones.",
       .inputs = "",
       .attrs = {kShape, kContext, kType},
       .compose = [](const ComposeContext& c) { return c.DelegateAll("_full", {}, {{"value", 1}}); },
       .graph = {.fill = 1},
       .samples = "shape=(2,3)"});
  add({.name = "zeros_like",
       .doc = "Zeros in the input's shape and type.",
       .compose = [](const ComposeContext& c) -> Values { return {Full(c.builder(), c.spec(0), 0)}; },
       .graph = {.keeps_shape = true},
       .samples = "(2,3)"});
  add({.name = "ones_like",
       .doc = "Ones in the input's shape and type.",
       .compose = [](const ComposeContext& c) -> Values { return {Full(c.builder(), c.spec(0), 1)}; },
       .graph = {.keeps_shape = true},
       .samples = "(2,3)"});
  add({.name = "_arange",
       .doc = "Evenly spaced values from start up to, but not including, stop.",
       .inputs = "",
       .attrs = {{"start", kFloat, nullptr, "The first value; without stop, the end of a range that starts at 0."},
                 {"stop", kFloat, "None", "The end of the range."},
                 {"step", kFloat, "1", "The spacing."},
                 {"repeat", kInt, "1", "How often each value appears."},
                 {"infer_range", kBool, "False", "Must be False."},
                 kContext,
                 kType},
       .infer = InferRange,
       .kernel = Kernel::kArange,
       .samples = "start=5; start=1 stop=2 step=0.25 repeat=2; start=3 stop=-4 step=-2"});
  add({.name = "_linspace",
       .doc = "Evenly spaced values from start to stop.",
       .inputs = "",
       .attrs = {{"start", kFloat, nullptr, "The first value."},
                 {"stop", kFloat, nullptr, "The last value."},
                 {"num", kInt, nullptr, "How many."},
                 {"endpoint", kBool, "True", "Whether stop is among them."},
                 kContext,
                 kType},
       .compose = [](const ComposeContext& c) -> Values {
         const Attrs& attrs = c.attrs();
         const int64_t count = attrs.Int("num");
         TN_REQUIRE(count >= 0, "num cannot be negative");
         const auto steps = static_cast<double>(std::max<int64_t>(count - (attrs.Bool("endpoint") ? 1 : 0), 1));
         const Value numbers = c.Delegate("_arange", {}, {{"start", 0}, {"stop", count}, {"dtype", DType::kFloat64}});
         const Value values = numbers * ((attrs.Float("stop") - attrs.Float("start")) / steps) + attrs.Float("start");
         return {CastTo(Where(numbers - steps, values, attrs.Float("stop")), attrs.Type("dtype"))};
       },
       .samples = "start=1 stop=2 num=5; start=3 stop=-1 num=4 endpoint=False"});
  add({.name = "_contrib_arange_like",
       .doc = "Evenly spaced values in the input's shape and type, or as many as one of its axes has.",
       .attrs = {{"start", kFloat, "0", "The first value."},
                 {"step", kFloat, "1", "The spacing."},
                 {"repeat", kInt, "1", "How often each value appears."},
                 {"ctx", kHint, "None", "Ignored."},
                 {"axis", kInt, "None", "The axis."}},
       .compose = [](const ComposeContext& c) -> Values {
         const Shape shape = c.attrs().Has("axis") ? Shape{c.shape(0)[c.Axis()]} : c.shape(0);
         TN_REQUIRE(c.attrs().Int("repeat") > 0, "repeat must be positive");
         const Value numbers =
             CastTo(Range(c.builder(), shape.elements()) / c.attrs().Float("repeat"), DType::kFloat64);
         return {c.Narrow(Reshape(numbers * c.attrs().Float("step") + c.attrs().Float("start"), shape))};
       },
       .samples = "(2,3) start=1 step=0.5; (2,3) axis=-1"});
  add({.name = "_eye",
       .doc = "A matrix with ones on one diagonal and zeros elsewhere.",
       .inputs = "",
       .attrs = {{"N", kInt, nullptr, "The number of rows."},
                 {"M", kInt, "0", "The number of columns; 0 means N."},
                 {"k", kInt, "0", "The diagonal: positive above the main one, negative below."},
                 kContext,
                 kType},
       .infer = [](const InferContext& c) -> Specs {
         const int64_t rows = c.attrs().Int("N");
         return {{{rows, c.attrs().Int("M") == 0 ? rows : c.attrs().Int("M")}, c.attrs().Type("dtype")}};
       },
       .kernel = Kernel::kEye,
       .samples = "N=3; N=2 M=4 k=1; N=4 M=3 k=-2; N=2 k=5"});
}

const OpFamily kFamily(Define);

}  // namespace
}  // namespace tn
