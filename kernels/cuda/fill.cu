#include "kernels/cuda/indices.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/stored_types.h"
#include "kernels/shared/number_ranges.h"

namespace tn::cuda {
namespace {

template <class T>
void FillAs(Call& call) {
  const DType dtype = call.output(0).dtype;
  const T value = ScalarAs<T>(call.attrs()["value"], dtype);
  void* out = call.WriteBytes(0);
  ForEach(call, call.output(0).shape.elements(), [=] TN_BODY(int64_t i) { StoreAs(value, out, dtype, i); });
}

template <class T>
void FillRange(Call& call, T start, T step) {
  const DType dtype = call.output(0).dtype;
  const int64_t repeat = call.attrs().Int("repeat");
  void* out = call.WriteBytes(0);
  ForEach(call, call.output(0).shape.elements(), [=] TN_BODY(int64_t i) {
    StoreAs(start + static_cast<T>(DivideIndex(i, repeat).quotient) * step, out, dtype, i);
  });
}

template <class T>
void OneHotAs(Call& call) {
  const DType dtype = call.output(0).dtype;
  const int64_t depth = call.attrs().Int("depth");
  const T on = ScalarAs<T>(call.attrs()["on_value"], kDTypeOf<T>);
  const T off = ScalarAs<T>(call.attrs()["off_value"], kDTypeOf<T>);
  const DType stored = call.input(0).dtype;
  const int64_t* indices = IsFloating(stored)
                               ? call.Upload(call.DownloadIndices(0, WholeNumberReader(stored, "index", depth)))
                               : call.Read<int64_t>(0);
  void* out = call.WriteBytes(0);
  ForEach(call, call.output(0).shape.elements(), [=] TN_BODY(int64_t i) {
    const Division place = DivideIndex(i, depth);
    StoreAs(indices[place.quotient] == place.remainder ? on : off, out, dtype, i);
  });
}

}  // namespace

void Fill(Call& call) { TN_FOR_COMPUTE_TYPE(call.output(0).dtype, FillAs)(call); }
void OneHot(Call& call) { TN_FOR_COMPUTE_TYPE(call.output(0).dtype, OneHotAs)(call); }

void Arange(Call& call) {
  const AttrValue zero(0);
  const AttrValue& start = call.attrs().Has("stop") ? call.attrs()["start"] : zero;
  const AttrValue& step = call.attrs()["step"];
  const std::optional<int64_t> whole_start = AsWhole(start);
  const std::optional<int64_t> whole_step = AsWhole(step);
  if (!IsFloating(call.output(0).dtype) && whole_start && whole_step) return FillRange(call, *whole_start, *whole_step);
  FillRange(call, start.real, step.real);
}

void Eye(Call& call) {
  const DType dtype = call.output(0).dtype;
  const int64_t columns = call.output(0).shape[1];
  const int64_t diagonal = call.attrs().Int("k");
  void* out = call.WriteBytes(0);
  ForEach(call, call.output(0).shape.elements(), [=] TN_BODY(int64_t i) {
    const Division place = DivideIndex(i, columns);
    StoreAs(place.remainder - place.quotient == diagonal ? 1.F : 0.F, out, dtype, i);
  });
}

}  // namespace tn::cuda
