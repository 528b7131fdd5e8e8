/* Eager execution: tensor handles, and single ops that run at once. */

#ifndef TENSORFLOW_C_EAGER_C_API_H_
#define TENSORFLOW_C_EAGER_C_API_H_

#include <tensorflow/c/c_api.h>

CSM_BEGIN_DECLARATIONS

typedef struct TFE_Context TFE_Context;
typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Op TFE_Op;
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;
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
/* Forgets the context's kernels, so that seeded random ops start their sequences again. */
CSM_API void TFE_ContextClearCaches(TFE_Context* context);
/* The policy is only remembered. */
CSM_API void TFE_ContextSetThreadLocalDevicePlacementPolicy(
    TFE_Context* context, TFE_ContextDevicePlacementPolicy policy);
CSM_API TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context* context);
/* These two change nothing: a resource lasts for as long as a handle to it. */
CSM_API void TFE_ContextStartStep(TFE_Context* context);
CSM_API void TFE_ContextEndStep(TFE_Context* context);

/* A function's name can then be given to TFE_NewOp. Like a model, it reaches only allowed folders.
 * One that is added twice must be removed twice. */
CSM_API void TFE_ContextAddFunction(TFE_Context* context, TF_Function* function, TF_Status* status);
CSM_API void TFE_ContextAddFunctionDef(TFE_Context* context, CSM_IN(length) const char* proto,
                                       size_t length, TF_Status* status);
CSM_API void TFE_ContextRemoveFunction(TFE_Context* context, const char* name, TF_Status* status);
CSM_API unsigned char TFE_ContextHasFunction(TFE_Context* context, const char* name);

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

/* The shape on the device, which is the handle's own. */
CSM_API CSM_OWNED TFE_TensorDebugInfo* TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle* handle,
                                                                       TF_Status* status);
CSM_API void TFE_DeleteTensorDebugInfo(CSM_TAKEN TFE_TensorDebugInfo* info);
CSM_API int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo* info);
CSM_API int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo* info, int axis);

/* ---- Ops ---- */

/* TFE_Execute reports any mistake in a setter. Attributes that follow from the inputs, and those
 * with defaults, need not be set. An attribute keeps the first value that it is given. */
CSM_SHORTCUT CSM_OWNED TFE_Op* TFE_NewOp(TFE_Context* context, const char* op_type,
                                         TF_Status* status);
CSM_LOCAL void TFE_DeleteOp(CSM_TAKEN TFE_Op* op);
/* The caller owns the results. A run uses up the op's inputs. */
CSM_API void TFE_Execute(TFE_Op* op, CSM_OUT_COUNTED(count) TFE_TensorHandle** results, int* count,
                         TF_Status* status);
CSM_SHORTCUT void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status);
CSM_SHORTCUT void TFE_OpAddInputList(TFE_Op* op, CSM_IN(count) TFE_TensorHandle** inputs, int count,
                                     TF_Status* status);
/* The name may be partial. One that does not fit the CPU makes TFE_Execute fail. */
CSM_API void TFE_OpSetDevice(TFE_Op* op, const char* device, TF_Status* status);
CSM_SHORTCUT void TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value);
CSM_SHORTCUT void TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value);
CSM_SHORTCUT void TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value);
CSM_SHORTCUT void TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value);
CSM_SHORTCUT void TFE_OpSetAttrString(TFE_Op* op, const char* name,
                                      CSM_IN(length) const void* value, size_t length);
CSM_API void TFE_OpSetAttrShape(TFE_Op* op, const char* name,
                                CSM_NULLABLE CSM_IN(rank) const int64_t* dims, int rank,
                                TF_Status* status);
CSM_API void TFE_OpSetAttrTensor(TFE_Op* op, const char* name, TF_Tensor* value, TF_Status* status);
CSM_API void TFE_OpSetAttrBoolList(TFE_Op* op, const char* name,
                                   CSM_IN(count) const unsigned char* values, int count);
CSM_SHORTCUT void TFE_OpSetAttrIntList(TFE_Op* op, const char* name,
                                       CSM_IN(count) const int64_t* values, int count);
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
/* Of an op that stands for a function, only the name counts. */
CSM_API void TFE_OpSetAttrFunction(TFE_Op* op, const char* name, const TFE_Op* value);
CSM_API void TFE_OpSetAttrFunctionList(TFE_Op* op, const char* name,
                                       CSM_IN(count) const TFE_Op** values, int count);
CSM_API void TFE_OpSetAttrFunctionName(TFE_Op* op, const char* name,
                                       CSM_IN(length) const char* value, size_t length);

/* ---- Looking at ops ---- */

CSM_API const char* TFE_OpGetName(const TFE_Op* op, TF_Status* status);
CSM_API TFE_Context* TFE_OpGetContext(const TFE_Op* op, TF_Status* status);
/* The one that was set, or "". */
CSM_API const char* TFE_OpGetDevice(const TFE_Op* op, TF_Status* status);
CSM_LOCAL int TFE_OpGetFlatInputCount(const TFE_Op* op, TF_Status* status);
CSM_LOCAL TFE_TensorHandle* TFE_OpGetFlatInput(const TFE_Op* op, int index, TF_Status* status);
/* The number of tensors in an argument, given the inputs and attributes so far. */
CSM_API int TFE_OpGetInputLength(TFE_Op* op, const char* argument, TF_Status* status);
CSM_API int TFE_OpGetOutputLength(TFE_Op* op, const char* argument, TF_Status* status);
CSM_API TF_AttrType TFE_OpGetAttrType(TFE_Op* op, const char* name, CSM_OUT unsigned char* is_list,
                                      TF_Status* status);
CSM_API TF_AttrType TFE_OpNameGetAttrType(TFE_Context* context, const char* op_type,
                                          const char* name, CSM_OUT unsigned char* is_list,
                                          TF_Status* status);

/* ---- What is there only so that hosts link ---- */

CSM_UNIMPLEMENTED void TFE_ContextSetServerDef(TFE_Context* context, int keep_alive_seconds,
                                               const void* proto, size_t length, TF_Status* status);
CSM_UNIMPLEMENTED void TFE_ContextEnableRunMetadata(TFE_Context* context);
CSM_UNIMPLEMENTED void TFE_ContextDisableRunMetadata(TFE_Context* context);
CSM_UNIMPLEMENTED void TFE_ContextExportRunMetadata(TFE_Context* context, TF_Buffer* run_metadata,
                                                    TF_Status* status);

CSM_END_DECLARATIONS

#endif
