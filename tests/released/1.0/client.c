/* A program for release 1.0, which every later library must run unchanged: client (read | write)
 * It passes each struct that may grow, and then reads or writes a file of each format in the current folder. */
#include "client.h"

#include <string.h>

enum { FENCE = 0x5A5A5A5A };

/* A library that has grown the struct must not write beyond the size that it was given. */
#define FENCED(Type, name) \
  struct {                 \
    Type value;            \
    int64_t fence;         \
  } name = {.value = {.size = sizeof(Type)}, .fence = FENCE}

TnNDArrayHandle pair_of(const TnCallContext* call, float first, float second) {
  const int64_t shape[] = {1, 2};
  const float values[] = {first, second};
  TnNDArrayHandle array = 0;
  OK(TnNDArrayCreate(call, TN_FLOAT32, shape, 2, NULL, values, sizeof values, &array));
  return array;
}

int is_near(const TnCallContext* call, TnNDArrayHandle pair, float first, float second) {
  float values[2];
  OK(TnNDArrayCopyToHost(call, pair, values, sizeof values));
  return (values[0] - first) * (values[0] - first) + (values[1] - second) * (values[1] - second) < 1e-10F;
}

static void describe(const TnCallContext* call) {
  FENCED(TnNDArrayInfo, info);
  OK(TnNDArrayGetInfo(call, pair_of(call, 1, 2), &info.value));
  EXPECT(info.value.rank == 2 && info.value.shape[1] == 2 && info.value.bytes == 8 && info.fence == FENCE);
  EXPECT(info.value.dtype == TN_FLOAT32 && info.value.device.type == TN_DEVICE_CPU);

  FENCED(TnMemoryStats, stats);
  OK(TnMemoryGetStats(call, &stats.value));
  EXPECT(stats.value.live_handles == 2 && stats.value.live_bytes == 8 && stats.fence == FENCE);
  FENCED(TnMemoryUsage, usage);
  OK(TnMemoryGetUsage(call, NULL, &usage.value));
  EXPECT(usage.value.handle_bytes == 8 && usage.fence == FENCE);

  TnTraceHandle trace = 0;
  FENCED(TnTraceInfo, traced);
  traced.value.captured_arrays = -1;
  OK(TnTraceCreate(call, &trace));
  OK(TnTraceGetInfo(call, trace, &traced.value));
  EXPECT(traced.value.captured_arrays == 0 && traced.fence == FENCE);
}

static void fail_and_recover(const TnCallContext* call) {
  const TnNDArrayHandle array = pair_of(call, 1, 2);
  TnNDArrayHandle out = 0;
  EXPECT(TnInvokeByName(call, "absent", &array, 1, NULL, 0, &out, 1, NULL) == TN_ERROR_NOT_SUPPORTED);
  EXPECT(strstr(call->error_buffer, "absent") != NULL);
  OK(TnNDArrayFree(array));
  EXPECT(TnNDArrayWait(call, array) == TN_ERROR_INVALID_HANDLE);
}

static TnStatus negate(const TnCallContext* call, TnNDArrayHandle array, TnNDArrayHandle* out) {
  return TnInvokeByName(call, "negative", &array, 1, NULL, 0, out, 1, NULL);
}

static TnStatus forward(const TnCallContext* call, TnCustomCall* arguments) {
  return negate(call, arguments->inputs[0], arguments->outputs);
}

static TnStatus backward(const TnCallContext* call, TnCustomCall* arguments) {
  return negate(call, arguments->output_gradients[0], arguments->input_gradients);
}

static void differentiate_a_callback(TnCallContext call) {
  const char* name = "x";
  FENCED(TnCustomOperator, op);
  op.value.name = "negate";
  op.value.input_names = op.value.output_names = &name;
  op.value.input_count = op.value.output_count = 1;
  op.value.forward = forward;
  op.value.backward = backward;
  TnNDArrayHandle x = pair_of(&call, 1, 2), y = 0, gradient = 0;
  call.modes = TN_MODE_RECORDING;
  OK(TnNDArrayAttachGradient(&call, x, TN_GRADIENT_WRITE, 0));
  OK(TnInvokeCustom(TN_HERE(call), &op.value, &x, 1, NULL, 0, &y, 1));
  OK(TnBackward(&call, &y, NULL, 1, 0));
  OK(TnNDArrayGetGradient(&call, x, &gradient));
  EXPECT(is_near(&call, y, -1, -2) && is_near(&call, gradient, -1, -1));
}

static void infer_and_bind(const TnCallContext* call) {
  TnSymbolHandle both[2], product = 0;
  OK(TnSymbolCreateVariable(call, "a", NULL, 0, &both[0]));
  OK(TnSymbolCreateVariable(call, "b", NULL, 0, &both[1]));
  OK(TnSymbolCompose(call, "elemwise_mul", NULL, NULL, both, 2, NULL, 0, &product));
  const TnBinding bindings[] = {{.name = "a", .array = pair_of(call, 2, 3)},
                                {.name = "b", .array = pair_of(call, 4, 5)}};
  TnNDArrayInfo infos[3] = {{.size = sizeof(TnNDArrayInfo)}};
  OK(TnSymbolInfer(call, product, bindings, 2, infos, 3));
  EXPECT(infos[2].elements == 2);

  TnExecutorHandle executor = 0;
  TnNDArrayHandle output = 0;
  OK(TnExecutorCreate(call, product, NULL, bindings, 2, TN_GRADIENT_NULL, &executor));
  OK(TnExecutorForward(call, executor));
  OK(TnExecutorGetOutput(call, executor, 0, &output));
  EXPECT(is_near(call, output, 8, 15));
}

int main(int argc, char** argv) {
  TnVersion version;
  OK(TnGetVersion(&version));
  EXPECT(argc == 2 && version.major >= 1 && version.abi >= TN_ABI_VERSION);

  char message[256] = "";
  FENCED(TnCallContext, context);
  TnCallContext* call = &context.value;
  call->error_buffer = message;
  call->error_capacity = sizeof message;
  OK(TnScopeCreate(NULL, &call->scope));
  describe(call);
  fail_and_recover(call);
  differentiate_a_callback(*call);
  infer_and_bind(call);
  (strcmp(argv[1], "write") == 0 ? write_files : read_files)(call);
  OK(TnScopeClose(call->scope));

  TnMemoryStats stats = {.size = sizeof stats};
  OK(TnShutdown(NULL));
  OK(TnMemoryGetStats(NULL, &stats));
  EXPECT(stats.live_handles == 0 && stats.live_bytes == 0);
  return 0;
}
