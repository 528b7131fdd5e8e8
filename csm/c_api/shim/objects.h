/* What lies behind the API's pointers. libcsm and the Cython modules both use these. */

#ifndef CSM_OBJECTS_H
#define CSM_OBJECTS_H

#include <csm.h>

#define CSM_CPU "/job:localhost/replica:0/task:0/device:CPU:0"
enum { CSM_ALIGNMENT = 64, CSM_INLINE_RANK = 6 };

/* Everything opaque starts with its kind, so that a pointer to something else is refused. */
typedef enum {
  CSM_KIND_STATUS = 0x63736d01,
  CSM_KIND_TENSOR,
  CSM_KIND_HANDLE,
  CSM_KIND_OP,
  CSM_KIND_OBJECT
} csm_kind;

static inline bool csm_is(const void* pointer, csm_kind kind) {
  csm_kind found;
  return pointer && (memcpy(&found, pointer, sizeof found), found == kind);
}

/* The data that tensors share. `deallocator` is NULL if the data follows this in one block. */
typedef struct {
  long owners;
  void* data;
  size_t length, own_strings;
  CSM_Deallocator deallocator;
  void* argument;
} csm_storage;

/* Stands for a Python object, inside which it lies. A context has an `anchor`, which its ops hold. */
typedef struct {
  csm_kind kind;
  void* object;
  csm_storage* anchor;
} csm_object;

/* A TFE_TensorHandle is one of these too, of the kind CSM_KIND_HANDLE. */
struct TF_Tensor {
  csm_kind kind;
  TF_DataType dtype;
  int rank;
  int64_t* dims;
  csm_storage* storage;
  int64_t inline_dims[CSM_INLINE_RANK];
  long other_owners;
};

void csm_report(TF_Status* status, TF_Code code, const char* format, ...)
    __attribute__((format(printf, 3, 4)));
bool csm_fill_buffer(TF_Buffer* buffer, const void* data, size_t length);

csm_storage* csm_hold(csm_storage* storage);
void csm_let_go(csm_storage* storage);

/* The number of elements, or -1 if this is not a shape. */
int64_t csm_count(const int64_t* dims, int rank);
/* These give NULL for a bad shape, or if memory is short. */
TF_Tensor* csm_allocate(TF_DataType dtype, const int64_t* dims, int rank, size_t length, bool zero);
TF_Tensor* csm_share(const TF_Tensor* tensor, csm_kind kind);
/* One more csm_release is needed to delete it. */
TF_Tensor* csm_retain(TF_Tensor* tensor);
void csm_release(TF_Tensor* tensor);
/* Makes `to` share the data of `from`, under this dtype and shape. */
bool csm_assign(TF_Tensor* to, const TF_Tensor* from, TF_DataType dtype, const int64_t* dims,
                int rank);
/* Whether the data is enough for the shape, which TF_SetShape may have changed. */
bool csm_is_whole(const TF_Tensor* tensor);

#endif
