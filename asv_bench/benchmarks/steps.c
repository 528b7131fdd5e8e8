/* The host of steps.py:  steps MODEL THREADS < INPUTS
 *
 * Each input is its dtype, rank and sizes as int64, then its elements. A string is its length and
 * its bytes. It prints the seconds that the fastest warm call took.
 */

#include <stdio.h>
#include <stdlib.h>
#include <tensorflow/c/c_api.h>

#include "hosts.h"

enum { MOST_INPUTS = 16, MOST_AXES = 16, INTRA_OP_THREADS_TAG = 0x10 };

static void read_bytes(void* target, size_t size) {
  if (fread(target, 1, size, stdin) != size) exit(1);
}

static TF_Tensor* read_tensor(void) {
  int64_t dtype, rank, dims[MOST_AXES], count = 1, length;
  if (!fread(&dtype, sizeof dtype, 1, stdin)) return NULL;
  read_bytes(&rank, sizeof rank);
  read_bytes(dims, rank * sizeof *dims);
  for (int axis = 0; axis < rank; axis++) count *= dims[axis];
  const size_t size = count * (dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(dtype));
  TF_Tensor* tensor = TF_AllocateTensor(dtype, dims, rank, size);
  if (dtype != TF_STRING) read_bytes(TF_TensorData(tensor), size);
  for (TF_TString* string = TF_TensorData(tensor); dtype == TF_STRING && count--; string++) {
    read_bytes(&length, sizeof length);
    char* text = malloc(length + 1);
    read_bytes(text, length);
    TF_StringInit(string);
    TF_StringCopy(string, text, length);
    free(text);
  }
  return tensor;
}

int main(int argc, char** argv) {
  const char *tag = "serve", config[] = {INTRA_OP_THREADS_TAG, atoi(argv[2])};
  status = TF_NewStatus();
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, config, sizeof config, status);
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session =
      TF_LoadSessionFromSavedModel(options, NULL, argv[1], &tag, 1, graph, NULL, status);
  check();

  TF_Output feeds[MOST_INPUTS], fetch = {TF_GraphOperationByName(graph, "y"), 0};
  TF_Tensor *inputs[MOST_INPUTS], *result;
  int count = 0;
  for (char name[16]; (inputs[count] = read_tensor()); count++) {
    snprintf(name, sizeof name, "n%d", count);
    feeds[count] = (TF_Output){TF_GraphOperationByName(graph, name), 0};
  }

  double best = 1e9, spent = 0;
  for (int calls = 0; calls < 3 || spent < 0.3; calls++) {
    const double start = seconds();
    TF_SessionRun(session, NULL, feeds, inputs, count, &fetch, &result, 1, NULL, 0, NULL, status);
    check();
    TF_DeleteTensor(result);
    const double taken = seconds() - start;
    if (calls) spent += taken;
    if (taken < best) best = taken;
  }
  printf("%.9f\n", best);
  return 0;
}
