/* Prints the logits of the sentences that follow the folder of models. */

#include "check.h"

int main(int count, char** arguments) {
  models = arguments[1];
  status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session;
  OK(session = load_session("sentiment", "serve", graph));
  TF_Output feed = output(graph, "serving_default_text", 0);
  TF_Output fetch = output(graph, "StatefulPartitionedCall", 0);
  TF_Tensor *logits, *text = strings((const char* const*)arguments + 2, 1, count - 2);
  OK(TF_SessionRun(session, NULL, &feed, &text, 1, &fetch, &logits, 1, NULL, 0, NULL, status));
  CHECK(TF_TensorType(logits) == TF_FLOAT && TF_Dim(logits, 0) == count - 2);
  for (int n = 0; n < TF_TensorElementCount(logits); n++) {
    printf("%.9g\n", ((float*)TF_TensorData(logits))[n]);
  }
  TF_DeleteTensor(logits);
  TF_DeleteTensor(text);
  OK(TF_DeleteSession(session, status));
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
