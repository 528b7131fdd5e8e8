/* The host that compare_c.py builds against each library.
 *
 *   compare_c MODEL FEED FETCH FETCH_INDEX DIM...
 *
 * It prints the first answer's values, then microseconds per warm call and its peak kilobytes.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api.h>

#include "benchmarks/hosts.h"

/* Not getrusage, whose figure includes the parent's from before the exec. */
static long peak_kb(void) {
  char line[256];
  long peak = 0;
  FILE* file = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, file)) sscanf(line, "VmHWM: %ld", &peak);
  fclose(file);
  return peak;
}

static TF_Tensor* run(TF_Session* session, TF_Output feed, TF_Tensor* input, TF_Output fetch) {
  TF_Tensor* result;
  TF_SessionRun(session, NULL, &feed, &input, 1, &fetch, &result, 1, NULL, 0, NULL, status);
  check();
  return result;
}

int main(int argc, char** argv) {
  const char* tag = "serve";
  int64_t dims[64], count = 1;
  for (int n = 5; n < argc; n++) count *= dims[n - 5] = atol(argv[n]);
  TF_Tensor* input = TF_AllocateTensor(TF_FLOAT, dims, argc - 5, count * sizeof(float));
  for (int n = 0; n < count; n++) ((float*)TF_TensorData(input))[n] = n % 7 / 7.0f;

  status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1,
                                                     graph, NULL, status);
  check();
  TF_Output feed = {TF_GraphOperationByName(graph, argv[2]), 0};
  TF_Output fetch = {TF_GraphOperationByName(graph, argv[3]), atoi(argv[4])};
  TF_Tensor* first = run(session, feed, input, fetch);
  for (int n = 0; n < TF_TensorElementCount(first); n++) {
    printf("%.9g ", ((float*)TF_TensorData(first))[n]);
  }
  printf("\n");
  fflush(stdout);
  long peak = peak_kb(), calls = 0;

  double start = seconds();
  while (seconds() < start + 0.1) TF_DeleteTensor(run(session, feed, input, fetch));
  for (start = seconds(); seconds() < start + 0.5; calls += 10) {
    for (int n = 0; n < 10; n++) TF_DeleteTensor(run(session, feed, input, fetch));
  }
  printf("%f %ld\n", (seconds() - start) / calls * 1e6, peak);
  return 0;
}
