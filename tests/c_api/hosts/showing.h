/* For the hosts whose output is compared with what they print on TensorFlow's library. */

#ifndef SHOWING_H
#define SHOWING_H

#include "check.h"

#define SHOW(call) (RUN_AFRESH(call), printf("%s -> %d\n", #call, TF_GetCode(status)))
#define VALUE(expression) printf("%s = %lld\n", #expression, (long long)(expression))

static inline void show(const char* label, TF_Tensor* tensor) {
  const void* data = TF_TensorData(tensor);
  printf("%s: dtype %d, %zu bytes, dims", label, TF_TensorType(tensor), TF_TensorByteSize(tensor));
  for (int axis = 0; axis < TF_NumDims(tensor); axis++) printf(" %d", (int)TF_Dim(tensor, axis));
  printf(", values");
  for (int n = 0; n < TF_TensorElementCount(tensor); n++) {
    const TF_TString* cell = (const TF_TString*)data + (TF_TensorType(tensor) == TF_STRING ? n : 0);
    switch (TF_TensorType(tensor)) {
      case TF_FLOAT: printf(" %.4f", ((const float*)data)[n]); break;
      case TF_INT32: printf(" %d", ((const int32_t*)data)[n]); break;
      case TF_INT64: printf(" %d", (int)((const int64_t*)data)[n]); break;
      default: printf(" '%.*s'", (int)TF_StringGetSize(cell), TF_StringGetDataPointer(cell));
    }
  }
  printf("\n");
  TF_DeleteTensor(tensor);
}

#endif
