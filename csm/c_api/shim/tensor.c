/* Tensors and tensor handles. */

#include "objects.h"

size_t TF_DataTypeSize(TF_DataType dtype) {
  switch (dtype) {
    case TF_STRING: case TF_RESOURCE: case TF_VARIANT:
      return 0;
    case TF_INT16: case TF_UINT16: case TF_QINT16: case TF_QUINT16: case TF_HALF: case TF_BFLOAT16:
      return 2;
    case TF_FLOAT: case TF_INT32: case TF_UINT32: case TF_QINT32:
      return 4;
    case TF_DOUBLE: case TF_INT64: case TF_UINT64: case TF_COMPLEX64:
      return 8;
    case TF_COMPLEX128:
      return 16;
    default:
      return dtype >= TF_FLOAT && dtype <= TF_FLOAT4_E2M1FN;
  }
}

int64_t csm_count(const int64_t* dims, int rank) {
  int64_t count = 1;
  if (rank < 0 || (rank && !dims)) return -1;
  for (int axis = 0; axis < rank; axis++) {
    if (dims[axis] < 0 || __builtin_mul_overflow(count, dims[axis], &count)) return -1;
  }
  return count;
}

static bool fits(size_t element_size, const int64_t* dims, int rank, size_t length) {
  int64_t count = csm_count(dims, rank);
  size_t needed;
  return count >= 0 && !__builtin_mul_overflow(count, element_size, &needed) && needed <= length;
}

bool csm_is_whole(const TF_Tensor* tensor) {
  size_t size = tensor->dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(tensor->dtype);
  return fits(size, tensor->dims, tensor->rank, tensor->storage->length);
}

static bool is_aligned(const void* data) { return (uintptr_t)data % CSM_ALIGNMENT == 0; }

static bool set_dims(TF_Tensor* tensor, const int64_t* dims, int rank) {
  int64_t* place = rank <= CSM_INLINE_RANK ? tensor->inline_dims : malloc(rank * sizeof *dims);
  if (!place) return false;
  if (rank) memmove(place, dims, rank * sizeof *dims);
  if (tensor->dims != tensor->inline_dims) free(tensor->dims);
  tensor->dims = place;
  tensor->rank = rank;
  return true;
}

csm_storage* csm_hold(csm_storage* storage) {
  __atomic_add_fetch(&storage->owners, 1, __ATOMIC_RELAXED);
  return storage;
}

void csm_let_go(csm_storage* storage) {
  if (__atomic_sub_fetch(&storage->owners, 1, __ATOMIC_ACQ_REL)) return;
  for (size_t n = 0; n < storage->own_strings; n++) {
    TF_TString_Dealloc((TF_TString*)storage->data + n);
  }
  if (storage->deallocator) storage->deallocator(storage->data, storage->length, storage->argument);
  free(storage);
}

/* Takes over one hold on `storage`, even if it fails. */
static TF_Tensor* wrap(csm_storage* storage, TF_DataType dtype, const int64_t* dims, int rank) {
  TF_Tensor* tensor = malloc(sizeof *tensor);
  if (tensor) {
    *tensor = (TF_Tensor){CSM_KIND_TENSOR, dtype, 0, tensor->inline_dims, storage, {0}, 0};
    if (set_dims(tensor, dims, rank)) return tensor;
  }
  free(tensor);
  csm_let_go(storage);
  return NULL;
}

TF_Tensor* csm_allocate(TF_DataType dtype, const int64_t* dims, int rank, size_t length,
                        bool zero) {
  if (!fits(TF_DataTypeSize(dtype), dims, rank, length) || length > PTRDIFF_MAX / 2) return NULL;
  size_t size = sizeof(csm_storage) + CSM_ALIGNMENT + length;
  csm_storage* storage = zero ? calloc(1, size) : malloc(size);
  if (!storage) return NULL;
  uintptr_t data = ((uintptr_t)(storage + 1) + CSM_ALIGNMENT - 1) & -(uintptr_t)CSM_ALIGNMENT;
  *storage = (csm_storage){.owners = 1, .data = (void*)data, .length = length};
  if (dtype == TF_STRING && fits(sizeof(TF_TString), dims, rank, length)) {
    storage->own_strings = csm_count(dims, rank);
  }
  return wrap(storage, dtype, dims, rank);
}

TF_Tensor* csm_share(const TF_Tensor* tensor, csm_kind kind) {
  TF_Tensor* shared = wrap(csm_hold(tensor->storage), tensor->dtype, tensor->dims, tensor->rank);
  if (shared) shared->kind = kind;
  return shared;
}

TF_Tensor* csm_retain(TF_Tensor* tensor) {
  __atomic_add_fetch(&tensor->other_owners, 1, __ATOMIC_RELAXED);
  return tensor;
}

void csm_release(TF_Tensor* tensor) {
  if (!tensor || __atomic_fetch_sub(&tensor->other_owners, 1, __ATOMIC_ACQ_REL)) return;
  csm_let_go(tensor->storage);
  if (tensor->dims != tensor->inline_dims) free(tensor->dims);
  free(tensor);
}

bool csm_assign(TF_Tensor* to, const TF_Tensor* from, TF_DataType dtype, const int64_t* dims,
                int rank) {
  if (!set_dims(to, dims, rank)) return false;
  csm_storage* before = to->storage;
  to->storage = csm_hold(from->storage);
  to->dtype = dtype;
  csm_let_go(before);
  return true;
}

TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int rank, size_t length) {
  return csm_allocate(dtype, dims, rank, length, true);
}

static void leave_alone(void* data, size_t length, void* argument) {
  (void)data, (void)length, (void)argument;
}

TF_Tensor* TF_NewTensor(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t length,
                        CSM_Deallocator deallocator, void* argument) {
  TF_Tensor* copy = NULL;
  if (!deallocator) deallocator = leave_alone;
  if (fits(TF_DataTypeSize(dtype), dims, rank, length) && (data || !length)) {
    csm_storage* storage;
    if (TF_DataTypeSize(dtype) && !is_aligned(data)) {
      copy = csm_allocate(dtype, dims, rank, length, false);
      if (copy) memcpy(copy->storage->data, data, length);
    } else if ((storage = malloc(sizeof *storage))) {
      *storage = (csm_storage){1, data, length, 0, deallocator, argument};
      return wrap(storage, dtype, dims, rank);
    }
  }
  deallocator(data, length, argument);
  return copy;
}

static bool is_tensor(const TF_Tensor* tensor) { return csm_is(tensor, CSM_KIND_TENSOR); }

void TF_DeleteTensor(TF_Tensor* tensor) {
  if (is_tensor(tensor)) csm_release(tensor);
}

TF_DataType TF_TensorType(const TF_Tensor* tensor) { return is_tensor(tensor) ? tensor->dtype : 0; }

int TF_NumDims(const TF_Tensor* tensor) { return is_tensor(tensor) ? tensor->rank : -1; }

int64_t TF_Dim(const TF_Tensor* tensor, int axis) {
  return axis >= 0 && axis < TF_NumDims(tensor) ? tensor->dims[axis] : -1;
}

int64_t TF_TensorElementCount(const TF_Tensor* tensor) {
  return is_tensor(tensor) ? csm_count(tensor->dims, tensor->rank) : -1;
}

size_t TF_TensorByteSize(const TF_Tensor* tensor) {
  return is_tensor(tensor) ? tensor->storage->length : 0;
}

void* TF_TensorData(const TF_Tensor* tensor) {
  return is_tensor(tensor) ? tensor->storage->data : NULL;
}

bool TF_TensorIsAligned(const TF_Tensor* tensor) {
  return is_tensor(tensor) && is_aligned(tensor->storage->data);
}

size_t TF_TensorDefaultAlignment(void) { return CSM_ALIGNMENT; }

void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int rank) {
  if (is_tensor(tensor) && csm_count(dims, rank) >= 0) set_dims(tensor, dims, rank);
}

TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor) {
  if (!is_tensor(tensor) || tensor->storage->deallocator) return NULL;
  return __atomic_load_n(&tensor->storage->owners, __ATOMIC_ACQUIRE) == 1 ? tensor : NULL;
}

/* `pointer` as a tensor, with the status set either way. */
static TF_Tensor* expect(const void* pointer, csm_kind kind, TF_Status* status) {
  if (csm_is(pointer, kind)) {
    TF_SetStatus(status, TF_OK, "");
    return (TF_Tensor*)pointer;
  }
  csm_report(status, TF_INVALID_ARGUMENT, "expected a %s, but got %s",
             kind == CSM_KIND_TENSOR ? "TF_Tensor" : "TFE_TensorHandle",
             pointer ? "something else" : "NULL");
  return NULL;
}

void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType dtype, TF_Tensor* to,
                          const int64_t* dims, int rank, TF_Status* status) {
  if (!expect(from, CSM_KIND_TENSOR, status) || !expect(to, CSM_KIND_TENSOR, status)) return;
  size_t from_size = TF_DataTypeSize(from->dtype), to_size = TF_DataTypeSize(dtype);
  size_t length = from_size * TF_TensorElementCount(from);
  if (!from_size || !to_size) {
    csm_report(status, TF_INVALID_ARGUMENT, "only tensors of numbers can be bitcast");
  } else if (!csm_is_whole(from) || !fits(to_size, dims, rank, length) ||
             to_size * csm_count(dims, rank) != length) {
    csm_report(status, TF_INVALID_ARGUMENT, "that dtype and shape do not make %zu bytes", length);
  } else if (!csm_assign(to, from, dtype, dims, rank)) {
    csm_report(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  }
}

static void* convert(const void* source, csm_kind from, csm_kind to, TF_Status* status) {
  if (!expect(source, from, status)) return NULL;
  TF_Tensor* shared = csm_share(source, to);
  if (!shared) csm_report(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  return shared;
}

TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status) {
  return convert(tensor, CSM_KIND_TENSOR, CSM_KIND_HANDLE, status);
}

TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status) {
  return convert(handle, CSM_KIND_HANDLE, CSM_KIND_TENSOR, status);
}

TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle, TF_Status* status) {
  return convert(handle, CSM_KIND_HANDLE, CSM_KIND_HANDLE, status);
}

void TFE_DeleteTensorHandle(TFE_TensorHandle* handle) {
  if (csm_is(handle, CSM_KIND_HANDLE)) csm_release((TF_Tensor*)handle);
}

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle) {
  return csm_is(handle, CSM_KIND_HANDLE) ? ((TF_Tensor*)handle)->dtype : 0;
}

int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status) {
  const TF_Tensor* tensor = expect(handle, CSM_KIND_HANDLE, status);
  return tensor ? tensor->rank : -1;
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int axis, TF_Status* status) {
  const TF_Tensor* tensor = expect(handle, CSM_KIND_HANDLE, status);
  if (!tensor) return -1;
  if (axis >= 0 && axis < tensor->rank) return tensor->dims[axis];
  csm_report(status, TF_INVALID_ARGUMENT, "a tensor of rank %d has no axis %d", tensor->rank, axis);
  return -1;
}

int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status) {
  const TF_Tensor* tensor = expect(handle, CSM_KIND_HANDLE, status);
  return tensor ? csm_count(tensor->dims, tensor->rank) : -1;
}

const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* handle, TF_Status* status) {
  return expect(handle, CSM_KIND_HANDLE, status) ? CSM_CPU : NULL;
}

const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* handle, TF_Status* status) {
  return TFE_TensorHandleDeviceName(handle, status);
}
