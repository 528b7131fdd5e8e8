/* Call any model's default signature on inputs from the command line, and print its outputs.
 *
 *   cc examples/c/predict.c $(csm config --cflags --libs) -o predict
 *   ./predict MODEL age=41 point=0.5,2 "text=hello there"
 *
 * Naming an input again adds elements to it. Its first unknown size fits them, and any others are 1.
 */

#include <csm.h>
#include <inttypes.h>
#include <stdio.h>

static TF_Status* status;

static void fail(const char* name, const char* problem) {
  fprintf(stderr, "%s: %s\n", name, problem);
  exit(1);
}

static void check(const char* name) {
  if (TF_GetCode(status) != TF_OK) fail(name, TF_Message(status));
}

/* Stores one element, and gives what follows it. */
static const char* parse(const char* name, const char* text, TF_Tensor* tensor, int64_t n) {
  void* data = TF_TensorData(tensor);
  char* end = NULL;
  switch (TF_TensorType(tensor)) {
    case TF_FLOAT: ((float*)data)[n] = strtof(text, &end); break;
    case TF_DOUBLE: ((double*)data)[n] = strtod(text, &end); break;
    case TF_INT32: ((int32_t*)data)[n] = (int32_t)strtol(text, &end, 10); break;
    case TF_INT64: ((int64_t*)data)[n] = strtoll(text, &end, 10); break;
    case TF_BOOL: ((bool*)data)[n] = strtol(text, &end, 10); break;
    case TF_STRING:
      TF_StringInit((TF_TString*)data + n);
      TF_StringAssignView((TF_TString*)data + n, text, strlen(text));
      return NULL;
    default: fail(name, "this example does not read its dtype");
  }
  if (end == text || (*end && *end != ',')) fail(name, "it takes numbers, with commas between them");
  return *end ? end + 1 : NULL;
}

static const char* value_for(const char* name, const char* word) {
  const size_t length = strlen(name);
  return strncmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static TF_Tensor* allocate(const char* name, const TF_TensorSpec* spec, int64_t count) {
  const TF_Shape* shape = TF_TensorSpecShape(spec);
  const int rank = TF_ShapeDims(shape) < 0 ? 1 : TF_ShapeDims(shape);
  int64_t dims[rank + 1], known = 1;
  for (int axis = 0; axis < rank; axis++) {
    dims[axis] = TF_ShapeDims(shape) < 0 ? -1 : TF_ShapeDimSize(shape, axis);
    if (dims[axis] >= 0) known *= dims[axis];
  }
  for (int axis = 0; axis < rank; axis++) {
    if (dims[axis] < 0) known *= dims[axis] = known ? count / known : 1;
  }
  if (!count || known != count) fail(name, "give it as many elements as fill its shape");
  const TF_DataType dtype = TF_TensorSpecDataType(spec);
  const size_t size = dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(dtype);
  return TF_AllocateTensor(dtype, dims, rank, count * size);
}

static TFE_TensorHandle* read_input(const TF_SignatureDefParam* input, char** words) {
  const char* name = TF_SignatureDefParamName(input);
  const TF_TensorSpec* spec = TF_SignatureDefParamTensorSpec(input);
  const bool is_text = TF_TensorSpecDataType(spec) == TF_STRING;
  int64_t count = 0, done = 0;
  for (char** word = words; *word; word++) {
    const char* text = value_for(name, *word);
    for (; text; text = is_text ? NULL : strchr(text + !!*text, ',')) count++;
  }
  TF_Tensor* tensor = allocate(name, spec, count);
  for (char** word = words; *word; word++) {
    for (const char* text = value_for(name, *word); text; done++) {
      text = parse(name, text, tensor, done);
    }
  }
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  check(name);
  TF_DeleteTensor(tensor);
  return handle;
}

static void print_text(const TF_TString* cell) {
  const unsigned char* text = (const unsigned char*)TF_StringGetDataPointer(cell);
  printf(" \"");
  for (size_t n = 0; n < TF_StringGetSize(cell); n++) {
    const bool is_plain = text[n] >= ' ' && text[n] != '"' && text[n] != '\\';
    printf(is_plain ? "%c" : "\\u%04x", text[n]);
  }
  printf("\"");
}

static void print_output(const char* name, TFE_TensorHandle* handle) {
  TF_Tensor* tensor = TFE_TensorHandleResolve(handle, status);
  check(name);
  const void* data = TF_TensorData(tensor);
  printf("%s:", name);
  for (int64_t n = 0; n < TF_TensorElementCount(tensor); n++) {
    switch (TF_TensorType(tensor)) {
      case TF_FLOAT: printf(" %.9g", ((const float*)data)[n]); break;
      case TF_DOUBLE: printf(" %.17g", ((const double*)data)[n]); break;
      case TF_INT32: printf(" %" PRId32, ((const int32_t*)data)[n]); break;
      case TF_INT64: printf(" %" PRId64, ((const int64_t*)data)[n]); break;
      case TF_BOOL: printf(" %d", ((const bool*)data)[n]); break;
      case TF_STRING: print_text((const TF_TString*)data + n); break;
      default: fail(name, "this example does not print its dtype");
    }
  }
  printf("\n");
  TF_DeleteTensor(tensor);
}

int main(int argc, char** argv) {
  if (argc < 2) return fprintf(stderr, "usage: %s MODEL NAME=VALUE...\n", argv[0]), 2;
  status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  check(argv[0]);
  TF_SavedModel* model = TF_LoadSavedModel(argv[1], context, status);
  check(argv[1]);
  TF_SignatureDefFunction* signature =
      TF_GetSavedModelSignatureDefFunction(model, "serving_default", status);
  check(argv[1]);
  const TF_SignatureDefFunctionMetadata* metadata = TF_SignatureDefFunctionGetMetadata(signature);
  const TF_SignatureDefParamList* inputs = TF_SignatureDefFunctionMetadataArgs(metadata);
  const TF_SignatureDefParamList* outputs = TF_SignatureDefFunctionMetadataReturns(metadata);

  int input_count = (int)TF_SignatureDefParamListSize(inputs);
  int output_count = (int)TF_SignatureDefParamListSize(outputs);
  TFE_TensorHandle *arguments[input_count + 1], *results[output_count + 1];
  for (int n = 0; n < input_count; n++) {
    arguments[n] = read_input(TF_SignatureDefParamListGet(inputs, n), argv + 2);
  }
  TFE_Op* call = TF_SignatureDefFunctionMakeCallOp(signature, arguments, input_count, status);
  check(argv[1]);
  TFE_Execute(call, results, &output_count, status);
  check(argv[1]);
  for (int n = 0; n < output_count; n++) {
    print_output(TF_SignatureDefParamName(TF_SignatureDefParamListGet(outputs, n)), results[n]);
    TFE_DeleteTensorHandle(results[n]);
  }

  for (int n = 0; n < input_count; n++) TFE_DeleteTensorHandle(arguments[n]);
  TFE_DeleteOp(call);
  TF_DeleteSavedModel(model);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return 0;
}
