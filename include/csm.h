/* All of libcsm: TensorFlow's C API, and the functions that csm adds to it. */

#ifndef CSM_H_
#define CSM_H_

#include <tensorflow/c/c_api_experimental.h>
#include <tensorflow/c/eager/c_api_experimental.h>
#include <tensorflow/c/experimental/saved_model/public/c_saved_model_api.h>

CSM_BEGIN_DECLARATIONS

typedef struct CSM_Names CSM_Names;
typedef struct CSM_Settings CSM_Settings;
typedef struct CSM_Variable CSM_Variable;

/* Starts the runtime now and not on first need. The status says why if it cannot start. */
CSM_API void CSM_Start(TF_Status* status);

/* ---- Settings, which apply to the sessions and contexts made from the options afterwards ---- */

CSM_API CSM_Settings* CSM_SessionSettings(TF_SessionOptions* options);
CSM_API CSM_Settings* CSM_ContextSettings(TFE_ContextOptions* options);
/* For each of these three, 0 restores the default. The limits are on one call. */
CSM_API void CSM_SetThreads(CSM_Settings* settings, int threads, TF_Status* status);
CSM_API void CSM_SetTimeout(CSM_Settings* settings, double seconds, TF_Status* status);
CSM_API void CSM_SetMemoryLimit(CSM_Settings* settings, int64_t limit, TF_Status* status);
/* Maps the weights' files, which must then stay as they are, in place of copying them. */
CSM_API void CSM_SetMmap(CSM_Settings* settings, unsigned char enable, TF_Status* status);
/* "float32", "int16" or "int8": what products and convolutions may narrow to. It overrides the
   environment's CSM_PRECISION. */
CSM_API void CSM_SetPrecision(CSM_Settings* settings, const char* precision, TF_Status* status);
/* Lets a model's ops use one more folder, beside those in CSM_ALLOW_READ and CSM_ALLOW_WRITE. */
CSM_API void CSM_AllowRead(CSM_Settings* settings, const char* folder, TF_Status* status);
CSM_API void CSM_AllowWrite(CSM_Settings* settings, const char* folder, TF_Status* status);

/* ---- What a model holds ---- */

CSM_API CSM_OWNED CSM_Names* CSM_ListSignatures(TF_SavedModel* model, TF_Status* status);
CSM_API CSM_OWNED CSM_Names* CSM_ListFunctions(TF_SavedModel* model, TF_Status* status);
CSM_API CSM_OWNED CSM_Names* CSM_ListVariables(TF_SavedModel* model, TF_Status* status);
CSM_API size_t CSM_NamesSize(const CSM_Names* names);
CSM_API const char* CSM_NamesGet(const CSM_Names* names, int index);
CSM_API void CSM_DeleteNames(CSM_TAKEN CSM_Names* names);

/* Room enough for the results of any of the function's traces. */
CSM_API int CSM_FunctionMetadataNumOutputs(const TF_FunctionMetadata* metadata);

/* By its path from the root or, in a TF1 model, by its name. */
CSM_API CSM_Variable* CSM_GetSavedModelVariable(TF_SavedModel* model, const char* path,
                                                TF_Status* status);
CSM_API const TF_TensorSpec* CSM_VariableSpec(const CSM_Variable* variable);
/* A copy of the value. TF_FAILED_PRECONDITION if it has none. */
CSM_API CSM_OWNED TF_Tensor* CSM_ReadVariable(const CSM_Variable* variable, TF_Status* status);
CSM_API void CSM_AssignVariable(CSM_Variable* variable, const TF_Tensor* value, TF_Status* status);

/* ---- Sessions from TF_LoadSessionFromSavedModel ---- */

/* The session's own model, with the same state. */
CSM_API TF_SavedModel* CSM_SessionModel(TF_Session* session, TF_Status* status);
/* The tensor to feed or fetch for a name in the signature `key`. */
CSM_API TF_Output CSM_SignatureInput(TF_Session* session, const char* key, const char* name,
                                     TF_Status* status);
CSM_API TF_Output CSM_SignatureOutput(TF_Session* session, const char* key, const char* name,
                                      TF_Status* status);

/* ---- Models on disk ---- */

typedef struct CSM_Fingerprint {
  uint64_t saved_model_checksum;
  uint64_t graph_def_program_hash;
  uint64_t signature_def_hash;
  uint64_t saved_object_graph_hash;
  uint64_t checkpoint_hash;
} CSM_Fingerprint;

/* From the model's files, and from its fingerprint.pb. */
CSM_API CSM_Fingerprint CSM_ComputeFingerprint(const char* folder, TF_Status* status);
CSM_API CSM_Fingerprint CSM_ReadFingerprint(const char* folder, TF_Status* status);
/* TF_DATA_LOSS, naming each problem, unless the fingerprint and all the checksums match. */
CSM_API void CSM_VerifyModel(const char* folder, TF_Status* status);

CSM_END_DECLARATIONS

#endif
