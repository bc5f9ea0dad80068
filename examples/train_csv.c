/* A whole job: tenure-train-csv TABLE FEATURES CLASSES PREFIX FROM TO
 *
 * Each row of the CSV file TABLE has the features, and then a class from 0 on. The program resumes from the checkpoint
 * of epoch FROM, unless that is 0, and trains up to epoch TO. It saves a checkpoint, serves that from several threads,
 * and checks that it has left nothing behind. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenure/c_api.h>

#define COUNT(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))

enum { BATCH = 32, HIDDEN = 64, WEIGHTS = 4, THREADS = 4, TEXT_BYTES = 4096 };
static const char* const kInputs[] = {"data",        "softmax_label", "hidden_weight",
                                      "hidden_bias", "scores_weight", "scores_bias"};
static const char* const kSavedNames[WEIGHTS] = {"arg:hidden_weight", "arg:hidden_bias", "arg:scores_weight",
                                                 "arg:scores_bias"};

typedef struct {
  char symbol[TEXT_BYTES];
  char weights[TEXT_BYTES];
  char optimizer[TEXT_BYTES];
} Checkpoint;

typedef struct {
  TnReaderHandle reader;
  int64_t batches;
} Table;

static void check(TnStatus status) {
  if (status == TN_OK) return;
  fprintf(stderr, "error: %s\n", TnGetLastError());
  exit(1);
}

static TnCallContext open_scope(int64_t modes) {
  TnCallContext call = {.size = sizeof call, .modes = modes};
  check(TnScopeCreate(NULL, &call.scope));
  return call;
}

static Checkpoint checkpoint_of(const char* prefix, long epoch) {
  Checkpoint paths;
  snprintf(paths.symbol, TEXT_BYTES, "%s-symbol.json", prefix);
  snprintf(paths.weights, TEXT_BYTES, "%s-%04ld.params", prefix, epoch);
  snprintf(paths.optimizer, TEXT_BYTES, "%s-%04ld.states", prefix, epoch);
  return paths;
}

static Table open_table(const TnCallContext* call, const char* path, long features) {
  char shape[32], label[64], batch[32];
  snprintf(shape, sizeof shape, "%ld", features);
  snprintf(label, sizeof label, "(%ld, %ld)", features, features + 1);
  snprintf(batch, sizeof batch, "%d", BATCH);
  const TnOption options[] = {
      {"data_csv", path}, {"data_shape", shape}, {"label_columns", label}, {"batch_size", batch}, {"shuffle", "True"}};
  TnNDArrayInfo data = {.size = sizeof data}, labels = {.size = sizeof labels};
  Table table = {0};
  check(TnReaderCreate(call, "CSVIter", options, COUNT(options), &table.reader));
  check(TnReaderGetInfo(call, table.reader, &data, &labels, &table.batches));
  return table;
}

/* Adds an operator to the network. With `width`, that is its number of outputs. */
static TnSymbolHandle layer(const TnCallContext* call, TnSymbolHandle input, const char* op, const char* name,
                            long width) {
  char text[32];
  snprintf(text, sizeof text, "%ld", width);
  const TnOption attribute = {"num_hidden", text};
  TnSymbolHandle output = 0;
  check(TnSymbolCompose(call, op, name, NULL, &input, 1, &attribute, width != 0, &output));
  return output;
}

static TnSymbolHandle make_network(const TnCallContext* call, long classes) {
  TnSymbolHandle net = 0;
  check(TnSymbolCreateVariable(call, "data", NULL, 0, &net));
  net = layer(call, layer(call, net, "FullyConnected", "hidden", HIDDEN), "relu", NULL, 0);
  return layer(call, layer(call, net, "FullyConnected", "scores", classes), "SoftmaxOutput", "softmax", 0);
}

static void initialize_layer(const TnCallContext* call, int64_t outputs, long inputs, TnNDArrayHandle* weights) {
  char text[64];
  snprintf(text, sizeof text, "(%" PRId64 ", %ld)", outputs, inputs);
  const TnOption shape = {"shape", text};
  check(TnInvokeByName(call, "_init_xavier", NULL, 0, &shape, 1, &weights[0], 1, NULL));
  check(TnNDArrayCreate(call, TN_FLOAT32, &outputs, 1, NULL, NULL, 0, &weights[1]));
}

static void resume(const TnCallContext* call, const Checkpoint* from, TnNDArrayHandle* weights,
                   TnOptimizerHandle optimizer) {
  TnArrayListHandle saved = 0;
  TnSymbolHandle network = 0;
  check(TnModelLoad(call, from->symbol, from->weights, from->optimizer, &network, &saved));
  for (int index = 0; index < WEIGHTS; ++index) check(TnArrayListGetArray(call, saved, index, &weights[index]));
  check(TnOptimizerLoadState(call, optimizer, from->optimizer));
}

/* The order of the rows follows from `epoch`, so a run that resumes is the same as one that never stopped. */
static void train_epoch(Table table, long epoch, TnGraphHandle graph, const TnNDArrayHandle* weights,
                        TnOptimizerHandle optimizer) {
  for (int64_t index = 0; index < table.batches; ++index) {
    const TnCallContext batch = open_scope(TN_MODE_RECORDING | TN_MODE_TRAINING);
    TnNDArrayHandle inputs[] = {0, 0, weights[0], weights[1], weights[2], weights[3]}, output = 0;
    int64_t padding = 0;
    check(TnReaderRead(&batch, table.reader, epoch, index, &inputs[0], &inputs[1], &padding));
    check(TnGraphRun(&batch, graph, inputs, COUNT(inputs), &output, 1));
    check(TnBackward(&batch, &output, NULL, 1, 0));
    check(TnOptimizerUpdate(&batch, optimizer, weights, NULL, WEIGHTS, NULL, NULL, NULL));
    check(TnScopeClose(batch.scope));
  }
  check(TnWaitAll(NULL)); /* Reports a kernel's failure before anything is saved. */
}

typedef struct {
  Table table;
  TnPredictorHandle predictor;
  int64_t first_batch;
  int64_t rows;
  int64_t right;
} Server;

static void* serve_share(void* argument) {
  Server* server = argument;
  for (int64_t index = server->first_batch; index < server->table.batches; index += THREADS) {
    const TnCallContext request = open_scope(0);
    const TnOption axis = {"axis", "1"};
    TnNDArrayHandle data = 0, labels = 0, scores = 0, guesses = 0;
    int64_t padding = 0;
    float guessed[BATCH], expected[BATCH];
    check(TnReaderRead(&request, server->table.reader, 0, index, &data, &labels, &padding));
    check(TnPredictorRun(&request, server->predictor, NULL, &data, 1, &scores, 1));
    check(TnInvokeByName(&request, "argmax", &scores, 1, &axis, 1, &guesses, 1, NULL));
    check(TnNDArrayCopyToHost(&request, guesses, guessed, sizeof guessed));
    check(TnNDArrayCopyToHost(&request, labels, expected, sizeof expected));
    check(TnScopeClose(request.scope));
    for (int row = 0; row < BATCH - padding; ++row, ++server->rows) server->right += guessed[row] == expected[row];
  }
  return NULL;
}

static void serve(const TnCallContext* call, Table table, const Checkpoint* model) {
  TnPredictorHandle predictor = 0;
  check(TnPredictorLoad(call, model->symbol, model->weights, NULL, 0, &predictor));
  pthread_t threads[THREADS];
  Server servers[THREADS];
  for (int index = 0; index < THREADS; ++index) {
    servers[index] = (Server){.table = table, .predictor = predictor, .first_batch = index};
    if (pthread_create(&threads[index], NULL, serve_share, &servers[index]) != 0) abort();
  }
  int64_t rows = 0, right = 0;
  for (int index = 0; index < THREADS; ++index) {
    pthread_join(threads[index], NULL);
    rows += servers[index].rows;
    right += servers[index].right;
  }
  printf("%" PRId64 " of %" PRId64 " rows right\n", right, rows);
}

static long count_in(const char* text) {
  char* end = NULL;
  const long count = strtol(text, &end, 10);
  if (end != text && *end == '\0' && count >= 0 && count <= INT32_MAX) return count;
  fprintf(stderr, "error: '%s' is not a count\n", text);
  exit(2);
}

int main(int argc, char** argv) {
  if (argc != 7) {
    fprintf(stderr, "usage: %s TABLE FEATURES CLASSES PREFIX FROM TO\n", argv[0]);
    return 2;
  }
  const long features = count_in(argv[2]), classes = count_in(argv[3]), from = count_in(argv[5]),
             to = count_in(argv[6]);
  const Checkpoint first = checkpoint_of(argv[4], from), last = checkpoint_of(argv[4], to);
  const TnCallContext run = open_scope(0);
  const Table table = open_table(&run, argv[1], features);
  const TnSymbolHandle network = make_network(&run, classes);
  const TnOption options[] = {{"learning_rate", "0.01"}, {"rescale_grad", "0.03125" /* 1 / BATCH */}};
  TnGraphHandle graph = 0;
  TnOptimizerHandle optimizer = 0;
  TnNDArrayHandle weights[WEIGHTS];
  check(TnGraphCompile(&run, network, kInputs, COUNT(kInputs), WEIGHTS, &graph));
  check(TnOptimizerCreate(&run, "adam", options, COUNT(options), &optimizer));
  if (from > 0) {
    resume(&run, &first, weights, optimizer);
  } else {
    check(TnRandomSeed(&run, 1));
    initialize_layer(&run, HIDDEN, features, &weights[0]);
    initialize_layer(&run, classes, HIDDEN, &weights[2]);
  }
  for (int index = 0; index < WEIGHTS; ++index)
    check(TnNDArrayAttachGradient(&run, weights[index], TN_GRADIENT_WRITE, 0));

  for (long epoch = from; epoch < to; ++epoch) train_epoch(table, epoch, graph, weights, optimizer);
  check(TnModelSaveWithOptimizer(&run, last.symbol, network, last.weights, weights, kSavedNames, WEIGHTS,
                                 last.optimizer, optimizer));
  serve(&run, table, &last);

  check(TnScopeClose(run.scope));
  check(TnWaitAll(NULL));
  TnMemoryStats stats = {.size = sizeof stats};
  check(TnMemoryGetStats(NULL, &stats));
  printf("%" PRId64 " live handles, %" PRId64 " live bytes\n", stats.live_handles, stats.live_bytes);
  return stats.live_handles != 0 || stats.live_bytes != 0;
}
