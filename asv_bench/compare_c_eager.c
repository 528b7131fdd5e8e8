/* The host of eager ops that compare_c.py builds against each library.
 *
 * For each case it prints a name, the sum of the result's magnitudes, and microseconds per op. An
 * op is all that a binding does for one: it is made, filled in, executed and deleted.
 */

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/eager/c_api.h>

#include "benchmarks/hosts.h"

enum { MOST_THREADS = 16 };
static const double SECONDS_PER_CASE = 0.1;

static TFE_Context* context;
static TFE_TensorHandle *row, *small, *large, *image, *filter, *axis, *flat, *swap;

static TFE_TensorHandle* handle_of(TF_Tensor* tensor) {
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

static TFE_TensorHandle* floats(int rank, const int64_t* dims) {
  int64_t count = 1;
  for (int n = 0; n < rank; n++) count *= dims[n];
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, dims, rank, count * sizeof(float));
  for (int n = 0; n < count; n++) ((float*)TF_TensorData(tensor))[n] = n % 7 / 7.0f - 0.3f;
  return handle_of(tensor);
}

static TFE_TensorHandle* ints(int rank, int64_t count, const int32_t* values) {
  TF_Tensor* tensor = TF_AllocateTensor(TF_INT32, &count, rank, count * sizeof *values);
  memcpy(TF_TensorData(tensor), values, count * sizeof *values);
  return handle_of(tensor);
}

static TFE_Op* op_of(const char* type, TFE_TensorHandle* first, TFE_TensorHandle* second) {
  TFE_Op* op = TFE_NewOp(context, type, status);
  if (first) TFE_OpAddInput(op, first, status);
  if (second) TFE_OpAddInput(op, second, status);
  return op;
}

static TFE_Op* product(TFE_TensorHandle* matrix) {
  TFE_Op* op = op_of("MatMul", matrix, matrix);
  TFE_OpSetAttrBool(op, "transpose_a", 0);
  TFE_OpSetAttrBool(op, "transpose_b", 0);
  return op;
}

static TFE_Op* add(void) { return op_of("AddV2", row, row); }
static TFE_Op* relu(void) { return op_of("Relu", small, NULL); }
static TFE_Op* softmax(void) { return op_of("Softmax", small, NULL); }
static TFE_Op* reshape(void) { return op_of("Reshape", small, flat); }
static TFE_Op* transpose(void) { return op_of("Transpose", small, swap); }
static TFE_Op* small_product(void) { return product(small); }
static TFE_Op* large_product(void) { return product(large); }
static TFE_Op* large_tanh(void) { return op_of("Tanh", large, NULL); }

static TFE_Op* cast(void) {
  TFE_Op* op = op_of("Cast", small, NULL);
  TFE_OpSetAttrType(op, "DstT", TF_FLOAT);
  return op;
}

static TFE_Op* sum(void) {
  TFE_Op* op = op_of("Sum", small, axis);
  TFE_OpSetAttrBool(op, "keep_dims", 0);
  return op;
}

static TFE_Op* concat(void) {
  TFE_Op* op = op_of("ConcatV2", NULL, NULL);
  TFE_OpAddInputList(op, (TFE_TensorHandle*[]){small, small, small}, 3, status);
  TFE_OpAddInput(op, axis, status);
  return op;
}

static TFE_Op* convolution(void) {
  TFE_Op* op = op_of("Conv2D", image, filter);
  TFE_OpSetAttrIntList(op, "strides", (int64_t[]){1, 1, 1, 1}, 4);
  TFE_OpSetAttrString(op, "padding", "SAME", 4);
  return op;
}

typedef struct {
  const char* name;
  TFE_Op* (*make)(void);
  int threads;
} Case;

static const Case CASES[] = {
    {"add_4", add, 1},
    {"relu_8x8", relu, 1},
    {"cast_8x8", cast, 1},
    {"reshape_8x8", reshape, 1},
    {"transpose_8x8", transpose, 1},
    {"concat_8x8", concat, 1},
    {"sum_8x8", sum, 1},
    {"softmax_8x8", softmax, 1},
    {"matmul_8x8", small_product, 1},
    {"matmul_256x256", large_product, 1},
    {"tanh_256x256", large_tanh, 1},
    {"conv_32x32x32", convolution, 1},
    {"add_4_from_2_threads", add, 2},
    {"add_4_from_16_threads", add, MOST_THREADS},
    {"sum_8x8_from_16_threads", sum, MOST_THREADS},
    {"conv_from_16_threads", convolution, MOST_THREADS},
};

static TFE_TensorHandle* execute(TFE_Op* op) {
  TFE_TensorHandle* result;
  int count = 1;
  TFE_Execute(op, &result, &count, status);
  check();
  TFE_DeleteOp(op);
  return result;
}

static double magnitude(TFE_TensorHandle* handle) {
  TF_Tensor* tensor = TFE_TensorHandleResolve(handle, status);
  double total = 0;
  for (int n = 0; n < TF_TensorElementCount(tensor); n++) {
    total += fabs(((float*)TF_TensorData(tensor))[n]);
  }
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(handle);
  return total;
}

static double deadline;
static long ops_done;

static void* repeat(void* timed) {
  long done = 0;
  status = TF_NewStatus();
  for (; seconds() < deadline; done++) TFE_DeleteTensorHandle(execute(((Case*)timed)->make()));
  TF_DeleteStatus(status);
  __atomic_add_fetch(&ops_done, done, __ATOMIC_RELAXED);
  return NULL;
}

static double microseconds_per_op(const Case* timed, double duration) {
  pthread_t threads[MOST_THREADS];
  const double start = seconds();
  deadline = start + duration, ops_done = 0;
  for (int n = 0; n < timed->threads; n++) pthread_create(threads + n, NULL, repeat, (void*)timed);
  for (int n = 0; n < timed->threads; n++) pthread_join(threads[n], NULL);
  return (seconds() - start) / ops_done * 1e6;
}

int main(void) {
  status = TF_NewStatus();
  context = TFE_NewContext(TFE_NewContextOptions(), status);
  check();
  row = floats(1, (int64_t[]){4});
  small = floats(2, (int64_t[]){8, 8});
  large = floats(2, (int64_t[]){256, 256});
  image = floats(4, (int64_t[]){1, 32, 32, 32});
  filter = floats(4, (int64_t[]){3, 3, 32, 32});
  axis = ints(0, 1, (int32_t[]){1});
  flat = ints(1, 1, (int32_t[]){-1});
  swap = ints(1, 2, (int32_t[]){1, 0});
  for (const Case* each = CASES; each < CASES + sizeof CASES / sizeof *CASES; each++) {
    microseconds_per_op(each, SECONDS_PER_CASE / 2);
    const double microseconds = microseconds_per_op(each, SECONDS_PER_CASE);
    printf("%s %.9g %f\n", each->name, magnitude(execute(each->make())), microseconds);
  }
  return 0;
}
