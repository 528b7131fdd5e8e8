/* Uses only what TensorFlow's library has too. portable.txt is what it prints there. */

#include <tensorflow/c/c_api_experimental.h>
#include <tensorflow/c/eager/c_api.h>
#include <tensorflow/core/platform/ctstring_internal.h>

#include "showing.h"

static void count_release(void* data, size_t length, void* count) {
  (void)data, (void)length, ++*(int*)count;
}

static void tensors(void) {
  static float data[32] __attribute__((aligned(64))) = {1, 2, 3, 4, 5, 6, 7};
  const int64_t dims[] = {2, 3}, flat = 6;
  int released = 0;
  for (int dtype = 1; dtype <= 23; dtype++) printf("%zu ", TF_DataTypeSize((TF_DataType)dtype));
  VALUE(TF_TensorDefaultAlignment());
  VALUE(!TF_AllocateTensor(TF_FLOAT, dims, 2, 23));
  VALUE(!TF_NewTensor(TF_FLOAT, dims, 2, data, 23, count_release, &released));
  VALUE(released);
  show("unaligned", TF_NewTensor(TF_FLOAT, dims, 2, data + 1, 24, count_release, &released));
  TF_Tensor* tensor = TF_NewTensor(TF_FLOAT, dims, 2, data, 24, count_release, &released);
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  SHOW(TF_TensorBitcastFrom(tensor, TF_INT64, tensor, &flat, 1, status));
  SHOW(TF_TensorBitcastFrom(tensor, TF_INT32, tensor, &flat, 1, status));
  show("bitcast", tensor);
  VALUE(released);
  VALUE(TFE_TensorHandleDim(handle, 1, status) * TFE_TensorHandleNumElements(handle, status));
  puts(TFE_TensorHandleDeviceName(handle, status));
  tensor = TFE_TensorHandleResolve(handle, status);
  TFE_DeleteTensorHandle(handle);
  VALUE(TF_TensorData(tensor) == data);
  show("resolved", tensor);
  VALUE(released);
}

static void describe(TF_Graph* graph, const char* name) {
  TF_Output port = output(graph, name, 0);
  TF_Operation* operation = port.oper;
  int64_t dims[8];
  int rank;
  OK(rank = TF_GraphGetTensorNumDims(graph, port, status));
  printf("%s is %s: dtype %d, %d outputs, %d consumers, %d controls, rank %d:", name,
         TF_OperationOpType(operation), TF_OperationOutputType(port),
         TF_OperationNumOutputs(operation), TF_OperationOutputNumConsumers(port),
         TF_OperationNumControlInputs(operation), rank);
  OK(TF_GraphGetTensorShape(graph, port, dims, rank, status));
  for (int axis = 0; axis < rank; axis++) printf(" %d", (int)dims[axis]);
  for (int n = 0; n < TF_OperationNumInputs(operation); n++) {
    TF_Input input = {operation, n};
    printf(", reads %s as %d", TF_OperationName(TF_OperationInput(input).oper),
           TF_OperationInputType(input));
  }
  printf("\n");
}

static void describe_attr(TF_Operation* operation, const char* name) {
  TF_AttrMetadata found;
  RUN_AFRESH(found = TF_OperationGetAttrMetadata(operation, name, status));
  printf("attr %s: %d, type %d, list %d of %d, total %d\n", name, TF_GetCode(status), found.type,
         found.is_list, (int)found.list_size, (int)found.total_size);
}

static void run_faults(TF_Session* session, TF_Graph* graph) {
  const float row[] = {1, 2, 3};
  TF_Output x[] = {output(graph, "x", 0), output(graph, "x", 0)}, y = output(graph, "y", 0);
  TF_Output past = {y.oper, 1};
  TF_Tensor *good[] = {tensor_of(TF_FLOAT, row, 2, 1, 2), good[0]}, *result = good[0];
  TF_Tensor *wide = tensor_of(TF_FLOAT, row, 2, 1, 3), *ints = tensor_of(TF_INT32, row, 2, 1, 2);
#define RUN(feeds, values, feed_count, fetches, fetch_count) \
  TF_SessionRun(session, NULL, feeds, values, feed_count, fetches, &result, fetch_count, \
                NULL, 0, NULL, status)
  SHOW(RUN(NULL, NULL, 0, &y, 1));
  VALUE(result == NULL);
  SHOW(RUN(x, &ints, 1, &y, 1));
  SHOW(RUN(x, &wide, 1, &y, 1));
  SHOW(RUN(x, good, 2, &y, 1));
  SHOW(RUN(x, good, 1, x, 1));
  SHOW(RUN(x, good, 1, NULL, 0));
  SHOW(RUN(x, good, 1, &past, 1));
  SHOW(RUN(x, good, 1, &y, 1));
  show("y", result);
  SHOW(TF_CloseSession(session, status));
  SHOW(RUN(x, good, 1, &y, 1));
  TF_DeleteTensor(good[0]), TF_DeleteTensor(wide), TF_DeleteTensor(ints);
}

static void v1_session(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session;
  SHOW(load_session("absent", "serve", graph));
  SHOW(load_session("v1_saver", "tpu", graph));
  OK(session = load_session("v1_saver", "serve", graph));
  SHOW(load_session("v1_saver", "serve", graph));
  size_t position = 0, count = 0;
  while (TF_GraphNextOperation(graph, &position)) count++;
  VALUE(count);
  VALUE(!TF_GraphOperationByName(graph, "x:0"));
  const char* names[] = {"x", "weights", "weights/Assign", "bias", "matmul", "y", "words"};
  for (int n = 0; n < 7; n++) describe(graph, names[n]);
  TF_Output x = output(graph, "x", 0), y[] = {output(graph, "y", 0), y[0]};
  int64_t dims[3];
  SHOW(TF_GraphGetTensorShape(graph, x, dims, 3, status));
  describe_attr(x.oper, "shape"), describe_attr(x.oper, "dtype");
  SHOW(TF_OperationGetAttrInt(x.oper, "dtype", dims, status));
  SHOW(TF_OperationGetAttrShape(x.oper, "shape", dims, 2, status));
  VALUE(dims[0] * 10 + dims[1]);

  const float rows[] = {1, 2, 3, 4};
  const TF_Operation* train = TF_GraphOperationByName(graph, "train");
  TF_Tensor *input = tensor_of(TF_FLOAT, rows, 2, 2, 2), *results[2];
  OK(TF_SessionRun(session, NULL, &x, &input, 1, NULL, NULL, 0, &train, 1, NULL, status));
  OK(TF_SessionRun(session, NULL, &x, &input, 1, y, results, 2, NULL, 0, NULL, status));
  VALUE(results[0] != results[1]);
  show("trained", results[0]), show("again", results[1]), TF_DeleteTensor(input);

  TF_DeviceList* devices = TF_SessionListDevices(session, status);
  printf("%d %s %s\n", TF_DeviceListCount(devices), TF_DeviceListName(devices, 0, status),
         TF_DeviceListType(devices, 0, status));
  SHOW(TF_DeviceListName(devices, 1, status));
  TF_DeleteDeviceList(devices);
  run_faults(session, graph);
  TF_DeleteGraph(graph);
  SHOW(TF_DeleteSession(session, status));
}

static void v2_session(void) {
  const char *tag = "serve", *texts[] = {"Al", "someone whose name does not fit a cell"};
  const float points[] = {1, 2, 3, 4};
  const int64_t counts[] = {1, 2};
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Buffer *empty = TF_NewBufferFromString("", 0), *meta_graph = TF_NewBuffer();
  SHOW(TF_SetConfig(options, "\x10", 1, status));
  SHOW(TF_SetConfig(options, "\x10\x01\x28\x01", 4, status));
  TF_Session* session = TF_LoadSessionFromSavedModel(options, empty, model_path("columns"), &tag, 1,
                                                     graph, meta_graph, status);
  VALUE(meta_graph->length > 1000);
  TF_Output feeds[] = {
      output(graph, "serving_default_name", 0), output(graph, "serving_default_count", 0),
      output(graph, "serving_default_point", 0), output(graph, "serving_default_scale", 0)};
  TF_Tensor *values[] = {strings(texts, 1, 2), tensor_of(TF_INT64, counts, 1, 2, 0),
                         tensor_of(TF_FLOAT, points, 2, 2, 2), scalar(0.5f)}, *results[2];
  TF_Input call;
  VALUE(TF_OperationOutputConsumers(feeds[0], &call, 1));
  describe(graph, TF_OperationName(call.oper));
  describe_attr(call.oper, "Tin"), describe_attr(call.oper, "config_proto");
  VALUE(TF_OperationOutputListLength(call.oper, "output", status));
  TF_Output fetches[] = {{call.oper, 0}, {call.oper, 1}};
  OK(TF_SessionRun(session, empty, feeds, values, 4, fetches, results, 2, NULL, 0, NULL, status));
  TF_DeleteSession(session, status);
  show("greeting", results[0]), show("total", results[1]);
  for (int n = 0; n < 4; n++) TF_DeleteTensor(values[n]);
  TF_DeleteBuffer(empty), TF_DeleteBuffer(meta_graph);
  TF_DeleteSessionOptions(options), TF_DeleteGraph(graph);
}

static TF_Buffer* built_graph(void) {
  const float weights[] = {1, 2, 3, 4, 5, 6};
  const int64_t dims[] = {-1, 2}, *shapes[] = {dims, NULL};
  const void* notes[] = {"one", "three"};
  const size_t lengths[] = {3, 5};
  const int ranks[] = {2, -1};
  TF_Graph* graph = TF_NewGraph();
  TF_OperationDescription* draft = TF_NewOperation(graph, "Placeholder", "x");
  TF_SetAttrType(draft, "dtype", TF_FLOAT);
  TF_SetAttrShape(draft, "shape", dims, 2);
  TF_SetAttrStringList(draft, "_notes", notes, lengths, 2);
  TF_SetAttrShapeList(draft, "_shapes", shapes, ranks, 2);
  TF_Output x = {TF_FinishOperation(draft, status), 0};
  TF_Tensor* tensor = tensor_of(TF_FLOAT, weights, 2, 3, 2);
  draft = TF_NewOperation(graph, "Const", "w");
  TF_SetAttrType(draft, "dtype", TF_FLOAT);
  TF_SetAttrTensor(draft, "value", tensor, status);
  TF_DeleteTensor(tensor);
  TF_Output w = {TF_FinishOperation(draft, status), 0};
  for (unsigned char transpose = 0; transpose < 2; transpose++) {
    draft = TF_NewOperation(graph, "MatMul", "y");
    TF_AddInput(draft, x), TF_AddInput(draft, w), TF_AddControlInput(draft, w.oper);
    TF_SetAttrBool(draft, "transpose_b", transpose);
    SHOW(TF_FinishOperation(draft, status));
  }
  SHOW(TF_FinishOperation(TF_NewOperation(graph, "NoSuchOp", "z"), status));
  describe(graph, "y");
  describe_attr(output(graph, "y", 0).oper, "transpose_a"), describe_attr(x.oper, "_notes");
  OK(TF_OperationGetAttrTensor(w.oper, "value", &tensor, status));
  show("w", tensor);
  char storage[8];
  void* found[2];
  size_t sizes[2];
  SHOW(TF_OperationGetAttrStringList(x.oper, "_notes", found, sizes, 2, storage, 7, status));
  SHOW(TF_OperationGetAttrStringList(x.oper, "_notes", found, sizes, 2, storage, 8, status));
  printf("%.*s\n", (int)sizes[1], (char*)found[1]);
  TF_Buffer* buffer = TF_NewBuffer();
  SHOW(TF_GraphToGraphDef(graph, buffer, status));
  SHOW(TF_GraphToGraphDef(graph, buffer, status));
  TF_DeleteGraph(graph);
  return buffer;
}

static void imported_graph(void) {
  const float row[] = {1, -1};
  TF_Buffer *good = built_graph(), bad = {"\x0a\x7f", 2, NULL};
  TF_Buffer unknown = {"\x0a\x0d\x0a\x01z\x12\x08NoSuchOp", 15, NULL};
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* session_options = TF_NewSessionOptions();
  TF_Session* session = TF_NewSession(graph, session_options, status);
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  SHOW(TF_GraphImportGraphDef(graph, &bad, options, status));
  SHOW(TF_GraphImportGraphDef(graph, &unknown, options, status));
  SHOW(TF_GraphImportGraphDef(graph, good, options, status));
  SHOW(TF_GraphImportGraphDef(graph, good, options, status));
  TF_ImportGraphDefOptionsSetPrefix(options, "copy");
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/cpu:0");
  SHOW(TF_GraphImportGraphDef(graph, good, options, status));
  TF_DeleteBuffer(good);
  describe(graph, "copy/y");
  TF_Output x = output(graph, "copy/x", 0), y = output(graph, "copy/y", 0);
  TF_Tensor *input = tensor_of(TF_FLOAT, row, 2, 1, 2), *result;
  TF_DeleteGraph(graph);
  OK(TF_SessionRun(session, NULL, &x, &input, 1, &y, &result, 1, NULL, 0, NULL, status));
  show("copy/y", result), TF_DeleteTensor(input);
  TF_DeleteSession(session, status);
  TF_DeleteImportGraphDefOptions(options), TF_DeleteSessionOptions(session_options);
}

static void execute(TFE_Op* op, int room) {
  TFE_TensorHandle* results[2];
  RUN_AFRESH(TFE_Execute(op, results, &room, status));
  printf("execute -> %d\n", TF_GetCode(status));
  for (int n = 0; TF_GetCode(status) == TF_OK && n < room; n++) {
    show("result", TFE_TensorHandleResolve(results[n], status));
    TFE_DeleteTensorHandle(results[n]);
  }
}

static void devices(TFE_Context* context, TFE_TensorHandle* x) {
  const char* names[] = {
      "", "/", "/job:localhost", "/job:*", "/job:worker", "/job:1a", "/job:localhost/replica:0",
      "/replica:1", "/task:*/job:localhost", "/device:CPU", "/device:CPU:*", "/device:CPU:00",
      "/device:CPU:1", "/device:CPU:", "/device:cpu:0", "/device:*", "/device:*:0", "/cpu:0",
      "/CPU:*", "/cpu:0/", "/gpu:0", "/gpu:0/cpu:0", "/cpu:1/device:CPU", "/device:XLA_CPU:0",
      "/job:worker/device:CPU:0", "/job:localhost/replica:0/task:0/cpu:0", "junk"};
  for (size_t n = 0; n < sizeof names / sizeof *names; n++) {
    TFE_Op* op = TFE_NewOp(context, "Size", status);
    RUN_AFRESH(TFE_OpSetDevice(op, names[n], status));
    printf("device '%s' -> %d, ", names[n], TF_GetCode(status));
    TFE_OpAddInput(op, x, status);
    execute(op, 1);
    TFE_DeleteOp(op);
  }
  SHOW(TFE_DeleteTensorHandle(TFE_TensorHandleCopyToDevice(x, context, "CPU:0", status)));
  SHOW(TFE_DeleteTensorHandle(TFE_TensorHandleCopyToDevice(x, context, "GPU:0", status)));
}

static void show_bytes(TF_Buffer* buffer) {
  printf("bytes");
  for (size_t n = 0; n < buffer->length; n++) printf(" %02x", ((const uint8_t*)buffer->data)[n]);
  printf("\n");
  TF_DeleteBuffer(buffer);
}

static void made_options(void) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Buffer* config = TF_CreateConfig(0, 1, 300);
  TF_EnableXLACompilation(options, 0);
  SHOW(TF_SetConfig(options, config->data, config->length, status));
  show_bytes(config), show_bytes(TF_CreateConfig(1, 0, 1));
  show_bytes(TF_CreateRunOptions(0)), show_bytes(TF_CreateRunOptions(1));
  TF_DeleteSessionOptions(options);
}

static void eager(void) {
  const float row[] = {3, 1, 2};
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  TF_Tensor* tensor = tensor_of(TF_FLOAT, row, 1, 3, 0);
  TFE_TensorHandle* x[] = {TFE_NewTensorHandle(tensor, status), x[0]};
  SHOW(TFE_NewOp(context, "NoSuchOp", status));
  const char* types[] = {"Shape", "Unique", "Unique", "AddN", "StringFormat"};
  for (int n = 0; n < 5; n++) {
    TFE_Op* op = TFE_NewOp(context, types[n], status);
    if (n < 3) TFE_OpAddInput(op, x[0], status);
    else TFE_OpAddInputList(op, x, 2, status);
    if (n == 0) TFE_OpSetAttrType(op, "out_type", TF_INT64);
    if (n == 4) TFE_OpSetAttrString(op, "template", "%s and %s", 9);
    execute(op, n == 1 ? 1 : 2);
    if (n == 0) execute(op, 2);
    TFE_DeleteOp(op);
  }
  for (int is_late = 0; is_late < 2; is_late++) {
    TFE_Op* op = TFE_NewOp(context, "Neg", status);
    if (!is_late) TFE_OpSetAttrType(op, "T", TF_INT32);
    TFE_OpAddInput(op, x[0], status);
    if (is_late) TFE_OpSetAttrType(op, "T", TF_INT32);
    execute(op, 1);
    TFE_DeleteOp(op);
  }
  devices(context, x[0]);
  TFE_DeleteTensorHandle(x[0]), TF_DeleteTensor(tensor);
  TFE_DeleteContext(context), TFE_DeleteContextOptions(options);
}

int main(int argc, char** argv) {
  models = argv[argc - 1];
  status = TF_NewStatus();
  tensors(), v1_session(), v2_session(), imported_graph(), eager(), made_options();
  TF_DeleteStatus(status);
  return 0;
}
