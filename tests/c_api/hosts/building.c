/* Imports, functions, edits and eager getters. building.txt is what it prints on TensorFlow. */

#include <tensorflow/c/eager/c_api.h>

#include "showing.h"

static TF_Output port(TF_Operation* operation) { return (TF_Output){operation, 0}; }

static TF_Operation* finish(TF_OperationDescription* draft) {
  TF_Operation* operation;
  OK(operation = TF_FinishOperation(draft, status));
  return operation;
}

static TF_Operation* placeholder(TF_Graph* graph, const char* name, TF_DataType dtype) {
  TF_OperationDescription* draft = TF_NewOperation(graph, "Placeholder", name);
  TF_SetAttrType(draft, "dtype", dtype);
  return finish(draft);
}

static TF_Operation* constant(TF_Graph* graph, const char* name, float value) {
  TF_OperationDescription* draft = TF_NewOperation(graph, "Const", name);
  TF_Tensor* tensor = scalar(value);
  TF_SetAttrType(draft, "dtype", TF_FLOAT);
  TF_SetAttrTensor(draft, "value", tensor, status);
  TF_DeleteTensor(tensor);
  return finish(draft);
}

static TF_OperationDescription* reading(TF_Graph* graph, const char* type, const char* name,
                                        TF_Operation* first, TF_Operation* second) {
  TF_OperationDescription* draft = TF_NewOperation(graph, type, name);
  TF_AddInput(draft, port(first));
  if (second) TF_AddInput(draft, port(second));
  return draft;
}

static void show_buffer(const char* label, TF_Buffer* buffer) {
  printf("%s:", label);
  for (size_t n = 0; n < buffer->length; n++) printf(" %02x", ((const uint8_t*)buffer->data)[n]);
  printf("\n");
  TF_DeleteBuffer(buffer);
}

static int by_text(const void* a, const void* b) { return strcmp(a, b); }

static void show_node(TF_Graph* graph, const char* name) {
  TF_Operation *operation = output(graph, name, 0).oper, *controls[8];
  TF_Output inputs[8];
  char names[8][64] = {{0}};
  printf("%s reads", name);
  TF_OperationAllInputs(operation, inputs, TF_OperationNumInputs(operation));
  for (int n = 0; n < TF_OperationNumInputs(operation); n++) {
    printf(" %s:%d", TF_OperationName(inputs[n].oper), inputs[n].index);
  }
  int count = TF_OperationGetControlInputs(operation, controls, 8);
  for (int n = 0; n < count; n++) strcpy(names[n], TF_OperationName(controls[n]));
  qsort(names, count, sizeof *names, by_text);
  for (int n = 0; n < count; n++) printf(" ^%s", names[n]);
  printf(", has");
  memset(names, 0, sizeof names);
  count = TF_OperationGetNumAttrs(operation);
  for (int n = 0; n < count; n++) {
    OK(TF_OperationGetAttrName(operation, n, names[n], status));
    CHECK(TF_OperationGetAttrNameLength(operation, n) == (int)strlen(names[n]));
  }
  qsort(names, count, sizeof *names, by_text);
  for (int n = 0; n < count; n++) printf(" %s", names[n]);
  if (!strcmp(names[1], "_class")) {
    void* place;
    size_t length;
    OK(TF_OperationGetAttrStringList(operation, "_class", &place, &length, 1, names, 64, status));
    printf(" %.*s", (int)length, (char*)place);
  }
  printf("\n");
}

static void show_run(TF_Graph* graph, const char* feed_name, float value, const char* fetch_name) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session = TF_NewSession(graph, options, status);
  TF_Output feed = output(graph, feed_name, 0), fetch = output(graph, fetch_name, 0);
  TF_Tensor *input = scalar(value), *result;
  TF_Buffer* metadata = TF_NewBuffer();
  OK(TF_ExtendSession(session, status));
  OK(TF_SessionRun(session, NULL, &feed, &input, 1, &fetch, &result, 1, NULL, 0, metadata, status));
  CHECK(metadata->data);
  show(fetch_name, result);
  TF_DeleteBuffer(metadata);
  TF_DeleteTensor(input);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
}

/* y = -(x * Two), where y also waits for Two and is placed with x. */
static TF_Graph* small_graph(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Operation *x = placeholder(graph, "x", TF_FLOAT), *two = constant(graph, "in/Two", 2);
  TF_Operation* product = finish(reading(graph, "Mul", "product", x, two));
  TF_OperationDescription* draft = reading(graph, "Neg", "y", product, NULL);
  TF_AddControlInput(draft, two);
  TF_ColocateWith(draft, x);
  finish(draft);
  return graph;
}

static TF_Buffer* small_graph_def(void) {
  TF_Graph* graph = small_graph();
  TF_Buffer* graph_def = TF_NewBuffer();
  OK(TF_GraphToGraphDef(graph, graph_def, status));
  TF_DeleteGraph(graph);
  return graph_def;
}

static void visit(const char* key, const char* value, void* label) {
  printf("%s: %s=%s\n", (const char*)label, key, value);
}

static void statuses(void) {
  for (int number = 0; number < 135; number++) {
    TF_SetStatusFromIOError(status, number, "");
    printf("%d ", TF_GetCode(status));
  }
  TF_SetStatusFromIOError(status, 2, "a file");
  puts(TF_Message(status));
  TF_SetPayload(status, "key", "first");
  TF_SetPayload(status, "key", "second");
  TF_ForEachPayload(status, visit, (void*)"failed");
  TF_SetStatus(status, TF_OK, "");
  TF_SetPayload(status, "key", "third");
  TF_ForEachPayload(status, visit, (void*)"well");
}

static void protos(void) {
  /* int32 [3], of which the proto lists one value. */
  TF_Buffer proto = {"\x08\x03\x12\x04\x12\x02\x08\x03\x3a\x01\x07", 11, NULL};
  TF_Buffer junk = {"\xff", 1, NULL}, *shapes[2] = {TF_NewBuffer()};
  TF_Tensor* tensor = scalar(0);
  SHOW(TF_TensorFromProto(&junk, tensor, status));
  SHOW(TF_TensorFromProto(&proto, tensor, status));
  show("from a proto", tensor);

  TF_Graph* graph = TF_NewGraph();
  const void* rows[] = {"\x12\x02\x08\x05", "\x18\x01"};
  const size_t lengths[] = {4, 2};
  TF_OperationDescription* draft = TF_NewOperation(graph, "Placeholder", "x");
  TF_SetAttrType(draft, "dtype", TF_FLOAT);
  SHOW(TF_SetAttrTensorShapeProto(draft, "shape", junk.data, 1, status));
  OK(TF_SetAttrTensorShapeProto(draft, "shape", rows[0], lengths[0], status));
  OK(TF_SetAttrTensorShapeProtoList(draft, "_shapes", rows, lengths, 2, status));
  TF_Operation* x = finish(draft);
  SHOW(TF_OperationGetAttrTensorShapeProto(x, "absent", shapes[0], status));
  OK(TF_OperationGetAttrTensorShapeProto(x, "shape", shapes[0], status));
  show_buffer("shape", shapes[0]);
  OK(TF_OperationGetAttrTensorShapeProtoList(x, "_shapes", shapes, 2, status));
  show_buffer("first shape", shapes[0]);
  show_buffer("second shape", shapes[1]);
  SHOW(TF_OperationGetAttrName(x, 3, (char[64]){0}, status));

  TF_Operation* three = constant(graph, "three", 3);
  TF_Operation* candidates[] = {x, finish(reading(graph, "Mul", "scaled", x, three)),
                                finish(reading(graph, "Mul", "nine", three, three)),
                                finish(reading(graph, "Shape", "shape", x, NULL))};
  for (int n = 0; n < 4; n++) {
    const char* name = TF_OperationName(candidates[n]);
    if (TF_TryEvaluateConstant(graph, port(candidates[n]), &tensor, status)) {
      show(name, tensor);
    } else {
      printf("%s is no constant: %d\n", name, TF_GetCode(status));
    }
  }
  show_node(graph, "shape");
  TF_Buffer* op_def = TF_NewBuffer();
  SHOW(TF_GraphGetOpDef(graph, "Absent", op_def, status));
  OK(TF_GraphGetOpDef(graph, "LogicalNot", op_def, status));
  show_buffer("LogicalNot", op_def);
  TF_DeleteGraph(graph);
}

static void show_results(TF_ImportGraphDefResults* results) {
  TF_Output* outputs;
  TF_Operation** operations;
  const char** names;
  int count, *indexes;
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  for (int n = 0; n < count; n++) {
    printf("output %s:%d\n", TF_OperationName(outputs[n].oper), outputs[n].index);
  }
  TF_ImportGraphDefResultsReturnOperations(results, &count, &operations);
  for (int n = 0; n < count; n++) printf("operation %s\n", TF_OperationName(operations[n]));
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indexes);
  for (int n = 0; n < count; n++) printf("missing %s:%d\n", names[n], indexes[n]);
  TF_DeleteImportGraphDefResults(results);
}

static void imports(void) {
  TF_Buffer* graph_def = small_graph_def();
  TF_Graph* graph = small_graph();
  TF_Operation *five = constant(graph, "five", 5), *gate = constant(graph, "gate", 0);
  TF_ImportGraphDefResults* results;
  TF_Output outputs[2];

  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  SHOW(TF_GraphImportGraphDef(graph, graph_def, options, status));
  TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "in/Two", 0);
  SHOW(TF_GraphImportGraphDefWithReturnOutputs(graph, graph_def, options, outputs, 1, status));
  for (int n = 0; n < 2; n++) {
    OK(TF_GraphImportGraphDefWithReturnOutputs(graph, graph_def, options, outputs, 2, status));
    show_node(graph, TF_OperationName(outputs[0].oper));
  }
  TF_ImportGraphDefOptionsSetUniquifyNames(options, 0);
  TF_ImportGraphDefOptionsSetPrefix(options, "in");
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "product");
  TF_ImportGraphDefOptionsAddInputMapping(options, "in/Two", 0, port(five));
  TF_ImportGraphDefOptionsAddInputMapping(options, "y", 0, port(five));
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 4, port(five));
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 1, port(five));
  TF_ImportGraphDefOptionsRemapControlDependency(options, "in/Two", five);
  TF_ImportGraphDefOptionsAddControlDependency(options, gate);
  VALUE(TF_ImportGraphDefOptionsNumReturnOutputs(options));
  VALUE(TF_ImportGraphDefOptionsNumReturnOperations(options));
  SHOW(TF_GraphImportGraphDefWithReturnOutputs(graph, graph_def, options, outputs, 2, status));
  OK(results = TF_GraphImportGraphDefWithResults(graph, graph_def, options, status));
  show_results(results);
  show_node(graph, "in_1/x");
  show_node(graph, "in_1/product");
  show_node(graph, "in_1/y");
  show_run(graph, "in_1/x", 3, "in_1/y");
  SHOW(TF_GraphImportGraphDef(graph, graph_def, options, status));
  TF_DeleteImportGraphDefOptions(options);

  TF_Operation* integer = placeholder(graph, "integer", TF_INT32);
  for (int fault = 0; fault < 4; fault++) {
    options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsSetPrefix(options, "faulty");
    if (fault == 0) TF_ImportGraphDefOptionsAddReturnOutput(options, "absent", 0);
    if (fault == 1) TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 1);
    if (fault == 2) TF_ImportGraphDefOptionsAddReturnOperation(options, "absent");
    if (fault == 3) TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, port(integer));
    SHOW(TF_GraphImportGraphDefWithResults(graph, graph_def, options, status));
    CHECK(!TF_GraphOperationByName(graph, "faulty/x"));
    TF_DeleteImportGraphDefOptions(options);
  }
  TF_DeleteGraph(graph);
  TF_DeleteBuffer(graph_def);
}

static void edits(void) {
  TF_Graph* graph = small_graph();
  TF_Operation *y = output(graph, "y", 0).oper, *ten = constant(graph, "ten", 10);
  TF_Input factor = {output(graph, "product", 0).oper, 1};
  TF_Buffer truth = {"\x28\x01", 2, NULL};
  OK(TF_UpdateEdge(graph, port(ten), factor, status));
  VALUE(TF_OperationOutputNumConsumers(port(ten)));
  TF_RemoveAllControlInputs(graph, y);
  TF_AddOperationControlInput(graph, y, ten);
  TF_SetRequestedDevice(graph, y, "/device:CPU:0");
  OK(TF_SetAttr(graph, y, "_mark", &truth, status));
  OK(TF_ClearAttr(graph, y, "_class", status));
  puts(TF_OperationDevice(y));
  show_node(graph, "y");
  show_run(graph, "x", 3, "y");
  TF_DeleteGraph(graph);
}

static void named_session(void) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_DeprecatedSession* session = TF_NewDeprecatedSession(options, status);
  TF_Buffer* graph_def = small_graph_def();
  const char *feed = "x:0", *fetch = "y", *absent = "absent:0";
  TF_Tensor *input = scalar(4), *result;
  OK(TF_ExtendGraph(session, graph_def->data, graph_def->length, status));
  OK(TF_Run(session, NULL, &feed, &input, 1, &fetch, &result, 1, NULL, 0, NULL, status));
  show("by name", result);
  SHOW(TF_Run(session, NULL, &feed, &input, 1, &absent, &result, 1, NULL, 0, NULL, status));
  TF_DeviceList* devices = TF_DeprecatedSessionListDevices(session, status);
  puts(TF_DeviceListType(devices, 0, status));
  TF_DeleteDeviceList(devices);
  OK(TF_CloseDeprecatedSession(session, status));
  SHOW(TF_Run(session, NULL, &feed, &input, 1, &fetch, &result, 1, NULL, 0, NULL, status));
  OK(TF_DeleteDeprecatedSession(session, status));
  TF_DeleteTensor(input);
  TF_DeleteBuffer(graph_def);
  TF_DeleteSessionOptions(options);
}

/* Of x, or NULL. The body is `only`, if that is given. */
static TF_Function* function_of(const char* name, const char* result, const char* only) {
  TF_Graph* graph = small_graph();
  const TF_Output x = output(graph, "x", 0), y = output(graph, result, 0);
  const TF_Operation* body = only ? output(graph, only, 0).oper : NULL;
  TF_Function* function =
      TF_GraphToFunction(graph, name, 0, only ? 1 : -1, &body, 1, &x, 1, &y, NULL, NULL, "", status);
  TF_DeleteGraph(graph);
  return function;
}

static void functions_in_graphs(void) {
  SHOW(function_of("partial", "y", "y"));
  TF_Function *made = function_of("f", "y", NULL), *other = function_of("f", "product", NULL);
  TF_Function *function, *listed[2];
  TF_Buffer *saved = TF_NewBuffer(), *value = TF_NewBuffer(), *signature = TF_NewBuffer();
  OK(TF_FunctionSetAttrValueProto(made, "_mark", "\x28\x01", 2, status));
  OK(TF_FunctionToFunctionDef(made, saved, status));
  SHOW(TF_FunctionImportFunctionDef("\xff", 1, status));
  OK(function = TF_FunctionImportFunctionDef(saved->data, saved->length, status));
  SHOW(TF_FunctionGetAttrValueProto(function, "absent", value, status));
  OK(TF_FunctionGetAttrValueProto(function, "_mark", value, status));
  show_buffer("_mark", value);

  TF_Graph* graph = TF_NewGraph();
  SHOW(TF_GraphCopyFunction(graph, function, NULL, status));
  SHOW(TF_GraphCopyFunction(graph, made, NULL, status));
  SHOW(TF_GraphCopyFunction(graph, other, NULL, status));
  VALUE(TF_GraphNumFunctions(graph));
  VALUE(TF_GraphGetFunctions(graph, listed, 0, status));
  VALUE(TF_GraphGetFunctions(graph, listed, 2, status));
  puts(TF_FunctionName(listed[0]));
  OK(TF_GraphGetOpDef(graph, "f", signature, status));
  show_buffer("signature", signature);
  TF_Operation* integer = placeholder(graph, "integer", TF_INT32);
  SHOW(TF_FinishOperation(reading(graph, "f", "wrong", integer, NULL), status));
  finish(reading(graph, "f", "call", placeholder(graph, "x", TF_FLOAT), NULL));
  show_run(graph, "x", 3, "call");
  TF_DeleteGraph(graph);
  TF_DeleteBuffer(saved);
  TF_Function* all[] = {made, other, function, listed[0]};
  for (int n = 0; n < 4; n++) TF_DeleteFunction(all[n]);
}

static TFE_TensorHandle* handle_of(TF_Tensor* tensor) {
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

static void show_execution(const char* label, TFE_Op* op) {
  TFE_TensorHandle* result;
  int count = 1;
  OK(TFE_Execute(op, &result, &count, status));
  show(label, TFE_TensorHandleResolve(result, status));
  TFE_DeleteTensorHandle(result);
}

static void show_call(TFE_Context* context, TFE_TensorHandle* x) {
  TFE_Op* op;
  OK(op = TFE_NewOp(context, "f", status));
  OK(TFE_OpAddInput(op, x, status));
  show_execution("f", op);
  TFE_DeleteOp(op);
}

static void eager_functions(TFE_Context* context, TFE_TensorHandle* x) {
  TF_Function *first = function_of("f", "y", NULL), *second = function_of("f", "product", NULL);
  TF_Buffer* saved = TF_NewBuffer();
  SHOW(TFE_NewOp(context, "f", status));
  SHOW(TFE_ContextAddFunction(context, first, status));
  SHOW(TFE_ContextAddFunction(context, first, status));
  show_call(context, x);
  for (int n = 0; n < 3; n++) {
    SHOW(TFE_ContextRemoveFunction(context, "f", status));
    VALUE(TFE_ContextHasFunction(context, "f"));
  }
  OK(TF_FunctionToFunctionDef(second, saved, status));
  SHOW(TFE_ContextAddFunctionDef(context, "\xff", 1, status));
  OK(TFE_ContextAddFunctionDef(context, saved->data, saved->length, status));
  show_call(context, x);

  const TF_DataType dtype = TF_FLOAT;
  TFE_Op *call = TFE_NewOp(context, "PartitionedCall", status);
  TFE_Op* callee = TFE_NewOp(context, "f", status);
  OK(TFE_OpAddInputList(call, &x, 1, status));
  TFE_OpSetAttrTypeList(call, "Tout", &dtype, 1);
  TFE_OpSetAttrFunction(call, "f", callee);
  show_execution("PartitionedCall", call);
  TFE_DeleteOp(call);

  const int32_t index = 0;
  TFE_TensorHandle* choice = handle_of(tensor_of(TF_INT32, &index, 0, 0, 0));
  call = TFE_NewOp(context, "StatelessCase", status);
  OK(TFE_OpAddInput(call, choice, status));
  OK(TFE_OpAddInputList(call, &x, 1, status));
  TFE_OpSetAttrTypeList(call, "Tout", &dtype, 1);
  TFE_OpSetAttrFunctionList(call, "branches", (const TFE_Op**)&callee, 1);
  show_execution("StatelessCase", call);
  TFE_DeleteOp(call);
  TFE_DeleteOp(callee);
  TFE_DeleteTensorHandle(choice);
  TF_DeleteBuffer(saved);
  TF_DeleteFunction(first);
  TF_DeleteFunction(second);
}

static void eager_getters(TFE_Context* context, TFE_TensorHandle* x) {
  unsigned char is_list;
  TFE_TensorHandle* several[] = {x, x, x};
  TFE_Op* op = TFE_NewOp(context, "Pack", status);
  puts(TFE_OpGetName(op, status));
  VALUE(TFE_OpGetContext(op, status) == context);
  const char* devices[] = {"/cpu:0", "/job:localhost", "/cpu:*", "/task:0/device:CPU", ""};
  for (int n = 0; n < 5; n++) {
    OK(TFE_OpSetDevice(op, devices[n], status));
    printf("'%s'\n", TFE_OpGetDevice(op, status));
  }
  SHOW(TFE_OpGetInputLength(op, "values", status));
  OK(TFE_OpAddInputList(op, several, 3, status));
  VALUE(TFE_OpGetInputLength(op, "values", status));
  VALUE(TFE_OpGetOutputLength(op, "output", status));
  SHOW(TFE_OpGetOutputLength(op, "absent", status));
  VALUE(TFE_OpGetFlatInputCount(op, status));
  VALUE(TFE_OpGetFlatInput(op, 2, status) == x);
  VALUE(TFE_OpGetAttrType(op, "axis", &is_list, status));
  VALUE(is_list);
  VALUE(TFE_OpNameGetAttrType(context, "Conv2D", "strides", &is_list, status));
  VALUE(is_list);
  SHOW(TFE_OpNameGetAttrType(context, "Conv2D", "absent", &is_list, status));
  SHOW(TFE_OpNameGetAttrType(context, "Absent", "T", &is_list, status));
  TFE_OpSetAttrInt(op, "axis", 1);
  TFE_OpSetAttrInt(op, "axis", 0);
  show_execution("the first value stays", op);
  VALUE(TFE_OpGetFlatInputCount(op, status));
  OK(TFE_OpAddInputList(op, several, 3, status));
  show_execution("again", op);
  TFE_DeleteOp(op);

  TFE_TensorDebugInfo* info = TFE_TensorHandleTensorDebugInfo(x, status);
  VALUE(TFE_TensorDebugInfoOnDeviceNumDims(info));
  VALUE(TFE_TensorDebugInfoOnDeviceDim(info, 0));
  TFE_DeleteTensorDebugInfo(info);
  VALUE(TFE_ContextGetDevicePlacementPolicy(context));
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_WARN);
  VALUE(TFE_ContextGetDevicePlacementPolicy(context));
}

static void eager_seeds(TFE_Context* context) {
  const int32_t two = 2;
  TFE_TensorHandle* shape = handle_of(tensor_of(TF_INT32, &two, 1, 1, 0));
  for (int n = 0; n < 3; n++) {
    if (n == 2) TFE_ContextClearCaches(context);
    TFE_ContextStartStep(context);
    TFE_Op* op = TFE_NewOp(context, "RandomUniform", status);
    TFE_OpAddInput(op, shape, status);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    TFE_OpSetAttrInt(op, "seed", 7);
    show_execution("seeded", op);
    TFE_DeleteOp(op);
    TFE_ContextEndStep(context);
  }
  TFE_DeleteTensorHandle(shape);
}

int main(void) {
  status = TF_NewStatus();
  statuses();
  protos();
  imports();
  edits();
  named_session();
  functions_in_graphs();

  const float values[] = {1, 2};
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  TFE_TensorHandle* x = handle_of(tensor_of(TF_FLOAT, values, 1, 2, 0));
  eager_getters(context, x);
  eager_functions(context, x);
  eager_seeds(context);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return 0;
}
