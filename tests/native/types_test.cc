// Through the C interface: a result is right in its type, or an error. The Python tests have many more cases.
#include "tests/native/support.h"

using namespace tenure;
using namespace tenure::test;

namespace {

NDArray Filled(const char* shape, const char* value, const char* dtype) {
  return Invoke("_full", {}, {{"shape", shape}, {"value", value}, {"dtype", dtype}});
}

Floats ValuesOf(const NDArray& array) { return Invoke("Cast", {array}, {{"dtype", "float32"}}).ToVector<float>(); }

bool Refuses(const char* op, const Arrays& inputs, const Options& options, const char* cause) {
  const TnStatus status = StatusOf([&] { ValuesOf(Invoke(op, inputs, options)); });
  return status == TN_ERROR_INVALID_ARGUMENT && Mentions(TnGetLastError(), cause);
}

}  // namespace

TEST_CASE("integer arithmetic is right or an error") {
  const NDArray eight = Filled("1", "8", "int32");
  const NDArray zero = Filled("1", "0", "int32");
  CHECK(Refuses("_mul_scalar", {eight}, {{"scalar", "0.5"}}, "int32 cannot hold"));
  CHECK(Refuses("_div_scalar", {eight}, {{"scalar", "0"}}, "division by zero"));
  CHECK(Refuses("broadcast_div", {eight, zero}, {}, "division by zero"));
  CHECK(Refuses("sum", {Filled("1000", "1", "uint8")}, {}, "1000, which uint8 cannot hold"));
  CHECK(ValuesOf(Invoke("_lesser_scalar", {zero}, {{"scalar", "0.5"}})) == Floats{1});
}

TEST_CASE("a position gets a type that holds it") {
  for (const char* dtype : {"uint8", "bfloat16"}) {
    const NDArray line = Invoke("Concat", {Filled("777", "0", dtype), Filled("1", "1", dtype)}, {{"dim", "0"}});
    CHECK(Invoke("argmax", {line}).ToVector<float>() == Floats{777});
  }
}
