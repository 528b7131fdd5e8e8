/* libcsm as a guest in a process: `process MODELS SCENARIO`. */

#define _GNU_SOURCE
#include <csm.h>
#include <dlfcn.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

typedef struct {
  TF_Graph* graph;
  TF_Session* session;
  TF_Output feeds[2], fetch;
} Model;

static Model shared;

static Model load(void) {
  Model model = {.graph = TF_NewGraph()};
  OK(model.session = load_session("arithmetic", "serve", model.graph));
  OK(model.feeds[0] = CSM_SignatureInput(model.session, "serving_default", "a", status));
  OK(model.feeds[1] = CSM_SignatureInput(model.session, "serving_default", "b", status));
  OK(model.fetch = CSM_SignatureOutput(model.session, "serving_default", "output_0", status));
  return model;
}

static void unload(Model model) {
  TF_DeleteGraph(model.graph);
  OK(TF_DeleteSession(model.session, status));
}

static void call(const Model* model, int times) {
  for (int n = 0; n < times; n++) {
    TF_Tensor *values[] = {scalar(n % 100), scalar(1)}, *result;
    OK(TF_SessionRun(model->session, NULL, model->feeds, values, 2, &model->fetch, &result, 1, NULL,
                     0, NULL, status));
    CHECK(*(float*)TF_TensorData(result) == n % 100 + 6);
    TF_DeleteTensor(values[0]), TF_DeleteTensor(values[1]), TF_DeleteTensor(result);
  }
}

static void call_eagerly(const Model* model, int times) {
  TF_SavedModel* saved = CSM_SessionModel(model->session, status);
  TF_Tensor* tensor = scalar(1);
  for (int n = 0, count = 1; n < times; n++) {
    TFE_TensorHandle *inputs[] = {TFE_NewTensorHandle(tensor, status), inputs[0]}, *result;
    TF_ConcreteFunction* function = TF_GetSavedModelConcreteFunction(saved, "compute", status);
    TFE_Op* op = TF_ConcreteFunctionMakeCallOp(function, inputs, 2, status);
    OK(TFE_Execute(op, &result, &count, status));
    if (n % 16 == 0) GIVES(TF_INVALID_ARGUMENT, TFE_Execute(op, &result, &count, status));
    TFE_DeleteOp(op), TFE_DeleteTensorHandle(inputs[0]), TFE_DeleteTensorHandle(result);
  }
  TF_DeleteTensor(tensor);
}

static TFE_Context* context;

/* `type` is an op that gives x for a positive scalar x. */
static TFE_Op* unary_op(const char* type, float x) {
  TF_Tensor* tensor = scalar(x);
  TFE_TensorHandle* input = TFE_NewTensorHandle(tensor, status);
  TFE_Op* op = TFE_NewOp(context, type, status);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  OK(TFE_OpAddInput(op, input, status));
  TFE_DeleteTensorHandle(input), TF_DeleteTensor(tensor);
  return op;
}

static void finish_op(TFE_Op* op, float expected) {
  TFE_TensorHandle* result;
  OK(TFE_Execute(op, &result, &(int){1}, status));
  TF_Tensor* tensor = TFE_TensorHandleResolve(result, status);
  CHECK(*(float*)TF_TensorData(tensor) == expected);
  TFE_DeleteOp(op), TFE_DeleteTensorHandle(result), TF_DeleteTensor(tensor);
}

static void run_ops(int times) {
  const char* types[] = {"Abs", "Relu", "Identity", "Floor"};
  for (int n = 0; n < times; n++) finish_op(unary_op(types[n % 4], n), n);
}

static void* work_eagerly(void* unused) {
  status = TF_NewStatus();
  run_ops(2000);
  TF_DeleteStatus(status);
  return unused;
}

/* Threads share a context. Then an op whose notes outgrow their first room outlives it. */
static void eager(void) {
  pthread_t threads[8];
  OK(context = TFE_NewContext(NULL, status));
  for (int n = 0; n < 8; n++) CHECK(!pthread_create(threads + n, NULL, work_eagerly, NULL));
  for (int n = 0; n < 8; n++) pthread_join(threads[n], NULL);
  TFE_Op *last = unary_op("Abs", 3), *sum = TFE_NewOp(context, "AddN", status);
  TFE_TensorHandle* three = TFE_OpGetFlatInput(last, 0, status);
  for (int n = 0; n < 100; n++) OK(TFE_OpAddInput(sum, three, status));
  GIVES(TF_OUT_OF_RANGE, TFE_OpGetFlatInput(last, 1, status));
  GIVES(TF_INVALID_ARGUMENT, TFE_OpAddInput(last, NULL, status));
  GIVES(TF_INVALID_ARGUMENT, TFE_OpAddInput((TFE_Op*)context, three, status));
  GIVES(TF_INVALID_ARGUMENT, TFE_NewOp((TFE_Context*)last, "Abs", status));
  TFE_Op* faulty = unary_op("Abs", 1);
  TFE_OpSetAttrIntList(faulty, "sizes", NULL, 2);
  GIVES(TF_INVALID_ARGUMENT, TFE_Execute(faulty, &three, &(int){1}, status));
  TFE_DeleteOp(faulty);
  TFE_DeleteContext(context);
  GIVES(TF_FAILED_PRECONDITION, TFE_OpGetContext(last, status));
  finish_op(last, 3);
  finish_op(sum, 300);
}

/* Loads a model of its own, and then makes `times` calls into the shared one, if there is one. */
static void* work(void* times) {
  status = TF_NewStatus();
  Model own = load();
  call(&own, 10);
  unload(own);
  if (shared.session) call(&shared, (intptr_t)times);
  TF_DeleteStatus(status);
  return NULL;
}

static void in_threads(int count, intptr_t times) {
  pthread_t threads[8];
  for (int n = 0; n < count; n++) CHECK(!pthread_create(threads + n, NULL, work, (void*)times));
  for (int n = 0; n < count; n++) pthread_join(threads[n], NULL);
}

/* The first threads race to start the interpreter, and the one that does so then ends. */
static void threads(void) {
  in_threads(4, 0);
  shared = load();
  in_threads(8, 500);
  unload(shared);
}

static void* fork_and_call(void* unused) {
  status = TF_NewStatus();
  for (int n = 0, outcome; n < 3; n++) {
    pid_t child = fork();
    if (child == 0) {
      alarm(20);
      call(&shared, 10);
      in_threads(2, 10);
      _exit(0);
    }
    CHECK(waitpid(child, &outcome, 0) == child && outcome == 0);
  }
  TF_DeleteStatus(status);
  return unused;
}

/* Forks, and finally exits, while other threads are in the middle of calls. */
static void forks(void) {
  pthread_t thread;
  shared = load();
  for (int n = 0; n < 2; n++) CHECK(!pthread_create(&thread, NULL, work, (void*)2000000000));
  CHECK(!pthread_create(&thread, NULL, fork_and_call, NULL));
  pthread_join(thread, NULL);
  TF_DeleteStatus(status);
  fork_and_call(NULL);
  exit(0);
}

static long resident_kb(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static void exercise(int calls, int loads) {
  call(&shared, calls);
  call_eagerly(&shared, calls);
  run_ops(calls);
  for (int n = 0; n < loads; n++) in_threads(1, 1);
}

/* Prints the growth in kilobytes. */
static void memory(void) {
  shared = load();
  OK(context = TFE_NewContext(NULL, status));
  exercise(1000, 30);
  long before = resident_kb();
  exercise(100000, 200);
  printf("%ld\n", resident_kb() - before);
}

static void count_release(void* data, size_t length, void* count) {
  (void)data, (void)length, ++*(int*)count;
}

/* However a call ends, libcsm keeps no hold on its inputs. */
static void releases(void) {
  static float data[16] __attribute__((aligned(64)));
  const int64_t dims[] = {1, 2, 1, 3};
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = load_session("v1_saver", "serve", graph);
  TF_Output x = output(graph, "x", 0), y = output(graph, "y", 0);
  for (int n = 0, released = 0; n < 4; n++) {
    TF_Tensor *result, *input = TF_NewTensor(TF_FLOAT, dims + n % 2 * 2, 2, data, sizeof data,
                                             count_release, &released);
    GIVES(n % 2 ? TF_INVALID_ARGUMENT : TF_OK,
          TF_SessionRun(session, NULL, &x, &input, 1, &y, &result, 1, NULL, 0, NULL, status));
    CHECK(released == n);
    TF_DeleteTensor(input);
    CHECK(released == n + 1);
    TF_DeleteTensor(result);
  }
  unload((Model){.graph = graph, .session = session});
}

/* The model's sum is inexact, so it would be rounded up, or trap. */
static void floats(void) {
  TF_Tensor *values[] = {scalar(1e-10f), scalar(1)}, *result;
  fesetround(FE_UPWARD), feenableexcept(FE_ALL_EXCEPT);
  Model model = load();
  OK(TF_SessionRun(model.session, NULL, model.feeds, values, 2, &model.fetch, &result, 1, NULL, 0,
                   NULL, status));
  CHECK(fegetround() == FE_UPWARD && fegetexcept() == FE_ALL_EXCEPT);
  CHECK(*(float*)TF_TensorData(result) == 6);
  fesetenv(FE_DFL_ENV);
  TF_DeleteTensor(values[0]), TF_DeleteTensor(values[1]), TF_DeleteTensor(result);
  unload(model);
}

static void manners(void) {
  TF_DeleteTensor(scalar(1));
  TF_DeleteBuffer(TF_NewBufferFromString("x", 1));
  CHECK(!dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  const int signals[] = {SIGINT, SIGPIPE, SIGXFSZ, SIGSEGV, SIGTERM};
  void (*before[5])(int);
  for (int n = 0; n < 5; n++) signal(signals[n], before[n] = signal(signals[n], SIG_DFL));
  in_threads(1, 0);
  OK(CSM_VerifyModel(model_path("arithmetic"), status));
  for (int n = 0; n < 5; n++) CHECK(signal(signals[n], SIG_DFL) == before[n]);
  CHECK(strcmp(setlocale(LC_ALL, NULL), "C") == 0 && !getenv("LC_CTYPE"));
}

int main(int argc, char** argv) {
  const char* scenario = argv[argc - 1];
  models = argv[1];
  status = TF_NewStatus();
  if (strcmp(scenario, "threads") == 0) threads();
  else if (strcmp(scenario, "eager") == 0) eager();
  else if (strcmp(scenario, "forks") == 0) forks();
  else if (strcmp(scenario, "memory") == 0) memory();
  else if (strcmp(scenario, "releases") == 0) releases();
  else if (strcmp(scenario, "floats") == 0) floats();
  else manners();
  TF_DeleteStatus(status);
  return 0;
}
