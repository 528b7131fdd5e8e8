/* Eager execution: tensor handles, and single ops that run at once. */

#ifndef TENSORFLOW_C_EAGER_C_API_H_
#define TENSORFLOW_C_EAGER_C_API_H_

#include <tensorflow/c/c_api.h>

CSM_BEGIN_DECLARATIONS

typedef struct TFE_Context TFE_Context;
typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Op TFE_Op;
typedef struct TFE_TensorHandle TFE_TensorHandle;

typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,
  TFE_DEVICE_PLACEMENT_WARN = 1,
  TFE_DEVICE_PLACEMENT_SILENT = 2,
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3
} TFE_ContextDevicePlacementPolicy;

/* ---- Contexts ---- */

CSM_API CSM_OWNED TFE_ContextOptions* TFE_NewContextOptions(void);
CSM_API void TFE_DeleteContextOptions(CSM_TAKEN TFE_ContextOptions* options);
/* As TF_SetConfig. It applies to the context's ops, and to the models loaded with the context. */
CSM_API void TFE_ContextOptionsSetConfig(TFE_ContextOptions* options,
                                         CSM_IN(length) const void* proto, size_t length,
                                         TF_Status* status);
/* These two change nothing: an op is done when TFE_Execute returns, and there is one device. */
CSM_API void TFE_ContextOptionsSetAsync(TFE_ContextOptions* options, unsigned char enable);
CSM_API void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions* options,
                                                        TFE_ContextDevicePlacementPolicy policy);

CSM_API CSM_OWNED TFE_Context* TFE_NewContext(CSM_NULLABLE const TFE_ContextOptions* options,
                                              TF_Status* status);
CSM_API void TFE_DeleteContext(CSM_TAKEN TFE_Context* context);
CSM_API CSM_OWNED TF_DeviceList* TFE_ContextListDevices(TFE_Context* context, TF_Status* status);

/* ---- Handles ---- */

/* A handle and a tensor share their data, and either may outlive the other. */
CSM_LOCAL CSM_OWNED TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor,
                                                          TF_Status* status);
CSM_LOCAL CSM_OWNED TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status);
CSM_LOCAL CSM_OWNED TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle,
                                                                        TF_Status* status);
CSM_API CSM_OWNED TFE_TensorHandle* TFE_TensorHandleCopyToDevice(TFE_TensorHandle* handle,
                                                                 TFE_Context* context,
                                                                 const char* device,
                                                                 TF_Status* status);
CSM_LOCAL void TFE_DeleteTensorHandle(CSM_TAKEN TFE_TensorHandle* handle);
CSM_LOCAL TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle);
CSM_LOCAL int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status);
CSM_LOCAL int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int axis, TF_Status* status);
CSM_LOCAL int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status);
CSM_LOCAL const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* handle, TF_Status* status);
CSM_LOCAL const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* handle,
                                                        TF_Status* status);

/* ---- Ops ---- */

/* TFE_Execute reports any mistake in a setter. Attributes that follow from the inputs, and those
 * with defaults, need not be set. */
CSM_API CSM_OWNED TFE_Op* TFE_NewOp(TFE_Context* context, const char* op_type, TF_Status* status);
CSM_API void TFE_DeleteOp(CSM_TAKEN TFE_Op* op);
/* The caller owns the results. A run uses up the op's inputs. */
CSM_API void TFE_Execute(TFE_Op* op, CSM_OUT_COUNTED(count) TFE_TensorHandle** results, int* count,
                         TF_Status* status);
CSM_API void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status);
CSM_API void TFE_OpAddInputList(TFE_Op* op, CSM_IN(count) TFE_TensorHandle** inputs, int count,
                                TF_Status* status);
/* The name may be partial. One that does not fit the CPU makes TFE_Execute fail. */
CSM_API void TFE_OpSetDevice(TFE_Op* op, const char* device, TF_Status* status);
CSM_API void TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value);
CSM_API void TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value);
CSM_API void TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value);
CSM_API void TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value);
CSM_API void TFE_OpSetAttrString(TFE_Op* op, const char* name, CSM_IN(length) const void* value,
                                 size_t length);
CSM_API void TFE_OpSetAttrShape(TFE_Op* op, const char* name,
                                CSM_NULLABLE CSM_IN(rank) const int64_t* dims, int rank,
                                TF_Status* status);
CSM_API void TFE_OpSetAttrTensor(TFE_Op* op, const char* name, TF_Tensor* value, TF_Status* status);
CSM_API void TFE_OpSetAttrBoolList(TFE_Op* op, const char* name,
                                   CSM_IN(count) const unsigned char* values, int count);
CSM_API void TFE_OpSetAttrIntList(TFE_Op* op, const char* name, CSM_IN(count) const int64_t* values,
                                  int count);
CSM_API void TFE_OpSetAttrFloatList(TFE_Op* op, const char* name, CSM_IN(count) const float* values,
                                    int count);
CSM_API void TFE_OpSetAttrTypeList(TFE_Op* op, const char* name,
                                   CSM_IN(count) const TF_DataType* values, int count);
CSM_API void TFE_OpSetAttrStringList(TFE_Op* op, const char* name,
                                     CSM_IN_ROWS(lengths, count) const void* const* values,
                                     const size_t* lengths, int count);
CSM_API void TFE_OpSetAttrShapeList(TFE_Op* op, const char* name,
                                    CSM_NULLABLE CSM_IN_ROWS(ranks, count) const int64_t** dims,
                                    const int* ranks, int count, TF_Status* status);
CSM_API void TFE_OpSetAttrValueProto(TFE_Op* op, const char* name, CSM_IN(length) const void* proto,
                                     size_t length, TF_Status* status);

CSM_END_DECLARATIONS

#endif
