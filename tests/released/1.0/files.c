/* Every format that the C interface of 1.0 writes. With that release, write_files made tests/fixtures/1.0/c. */
#include <string.h>

#include "client.h"

typedef struct {
  const char* name;
  TnDType dtype;
  int64_t rank;
  int64_t shape[2];
  int64_t bytes;
} Sample;

/* The last is the one type that NumPy's formats lack. */
static const Sample kSamples[] = {
    {"float32", TN_FLOAT32, 2, {2, 3}, 24}, {"float64", TN_FLOAT64, 1, {2}, 16}, {"float16", TN_FLOAT16, 1, {2}, 4},
    {"uint8", TN_UINT8, 1, {3}, 3},         {"int32", TN_INT32, 1, {2}, 8},      {"int8", TN_INT8, 1, {3}, 3},
    {"int64", TN_INT64, 1, {2}, 16},        {"bool", TN_BOOL, 1, {2}, 2},        {"rank 0", TN_FLOAT32, 0, {0}, 4},
    {"empty", TN_FLOAT32, 2, {0, 3}, 0},    {"bfloat16", TN_BFLOAT16, 1, {2}, 4}};

/* Each array's contents are the first of these. */
static const char kBytes[] = "\1\0\2\3abcdefghijklmnopqrstuvwxyz";

static const struct {
  const char* path;
  int64_t count;
  int has_names;
} kLists[] = {{"named.params", COUNT(kSamples), 1},
              {"unnamed.params", 2, 0},
              {"named.safetensors", COUNT(kSamples), 1},
              {"named.npz", COUNT(kSamples) - 1, 1},
              {"one.npy", 1, 0}};

/* The second has the format's magic number, and so is stored in two parts. */
static const char* const kRecords[] = {"first", "1234\x0a\x23\xd7\xce 5678"};

static TnNDArrayHandle make(const TnCallContext* call, const Sample* sample) {
  TnNDArrayHandle array = 0;
  OK(TnNDArrayCreate(call, sample->dtype, sample->shape, sample->rank, NULL, kBytes, sample->bytes, &array));
  return array;
}

static int has_bytes(const TnCallContext* call, TnNDArrayHandle array, const char* expected, size_t count) {
  char bytes[sizeof kBytes];
  OK(TnNDArrayCopyToHost(call, array, bytes, (int64_t)count));
  return memcmp(bytes, expected, count) == 0;
}

static TnOptimizerHandle make_adam(const TnCallContext* call) {
  const TnOption rate = {"learning_rate", "0.1"};
  TnOptimizerHandle adam = 0;
  OK(TnOptimizerCreate(call, "adam", &rate, 1, &adam));
  return adam;
}

static TnNDArrayHandle step_from_zero(const TnCallContext* call, TnOptimizerHandle adam, TnNDArrayHandle gradient) {
  const TnNDArrayHandle weight = pair_of(call, 0, 0);
  OK(TnOptimizerUpdate(call, adam, &weight, &gradient, 1, NULL, NULL, NULL));
  return weight;
}

static void write_model(const TnCallContext* call) {
  const TnOption options[] = {{"num_hidden", "2"}, {"no_bias", "True"}};
  const int64_t shape[] = {2, 2};
  const float values[] = {1, 2, -3, 4};
  const char* name = "arg:dense_weight";
  TnSymbolHandle data = 0, dense = 0;
  TnNDArrayHandle weight = 0;
  OK(TnSymbolCreateVariable(call, "data", NULL, 0, &data));
  OK(TnSymbolCompose(call, "FullyConnected", "dense", NULL, &data, 1, options, 2, &dense));
  OK(TnSymbolSave(call, dense, "model-symbol.json"));
  OK(TnNDArrayCreate(call, TN_FLOAT32, shape, 2, NULL, values, sizeof values, &weight));
  OK(TnArraysSave(call, "model-0000.params", &weight, &name, 1));
}

void write_files(const TnCallContext* call) {
  TnNDArrayHandle arrays[COUNT(kSamples)];
  const char* names[COUNT(kSamples)];
  for (int index = 0; index < COUNT(kSamples); ++index) {
    arrays[index] = make(call, &kSamples[index]);
    names[index] = kSamples[index].name;
  }
  for (int file = 0; file < COUNT(kLists); ++file)
    OK(TnArraysSave(call, kLists[file].path, arrays, kLists[file].has_names ? names : NULL, kLists[file].count));

  char record[256];
  int64_t length = 0;
  OK(TnNDArraySerialize(call, arrays[0], record, sizeof record, &length));
  FILE* file = fopen("serialized.bin", "wb");
  EXPECT(file != NULL && fwrite(record, (size_t)length, 1, file) == 1 && fclose(file) == 0);

  for (int index = 0; index < COUNT(kRecords); ++index)
    OK(TnRecordAppend(call, "records.rec", kRecords[index], (int64_t)strlen(kRecords[index]), &length));

  const TnOptimizerHandle adam = make_adam(call);
  step_from_zero(call, adam, pair_of(call, 1, 2));
  OK(TnOptimizerSaveState(call, adam, "adam.states"));
  write_model(call);
}

static void read_list(const TnCallContext* call, const char* path, int64_t count, int has_names) {
  TnArrayListHandle list = 0;
  int64_t found = 0;
  OK(TnArraysLoad(call, path, &list));
  OK(TnArrayListGetCount(call, list, &found, NULL));
  EXPECT(found == count);
  for (int64_t index = 0; index < count; ++index) {
    char name[32];
    TnNDArrayHandle array = 0;
    TnNDArrayInfo info = {.size = sizeof info};
    OK(TnArrayListGetName(call, list, index, name, sizeof name, NULL));
    OK(TnArrayListGetArray(call, list, index, &array));
    OK(TnNDArrayGetInfo(call, array, &info));
    const Sample* sample = &kSamples[index];
    EXPECT(strcmp(name, has_names ? sample->name : "") == 0 && info.dtype == sample->dtype);
    EXPECT(info.rank == sample->rank && memcmp(info.shape, sample->shape, (size_t)info.rank * sizeof(int64_t)) == 0);
    EXPECT(has_bytes(call, array, kBytes, (size_t)sample->bytes));
  }
}

void read_files(const TnCallContext* call) {
  for (int file = 0; file < COUNT(kLists); ++file)
    read_list(call, kLists[file].path, kLists[file].count, kLists[file].has_names);
  read_list(call, "serialized.bin", 1, 0);

  int64_t offset = 0;
  TnNDArrayHandle record = 0;
  for (int index = 0; index < COUNT(kRecords); ++index) {
    OK(TnRecordRead(call, "records.rec", offset, &record, &offset));
    EXPECT(has_bytes(call, record, kRecords[index], strlen(kRecords[index])));
  }

  /* By Adam's formula, for a second step. A first one would give (0.1, -0.1). */
  const TnOptimizerHandle adam = make_adam(call);
  OK(TnOptimizerLoadState(call, adam, "adam.states"));
  EXPECT(is_near(call, step_from_zero(call, adam, pair_of(call, -1, 2)), 0.1F / 19, -0.1F));

  TnPredictorHandle predictor = 0;
  TnNDArrayHandle input = pair_of(call, 1, 10), output = 0;
  OK(TnPredictorLoad(call, "model-symbol.json", "model-0000.params", NULL, 0, &predictor));
  OK(TnPredictorRun(call, predictor, NULL, &input, 1, &output, 1));
  EXPECT(is_near(call, output, 21, 37));
}
