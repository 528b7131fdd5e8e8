/* Graphs and sessions: TensorFlow's stable C API, as libcsm provides it. */

#ifndef TENSORFLOW_C_C_API_H_
#define TENSORFLOW_C_C_API_H_

#include <tensorflow/c/c_api_macros.h>
#include <tensorflow/c/tf_attrtype.h>
#include <tensorflow/c/tf_buffer.h>
#include <tensorflow/c/tf_datatype.h>
#include <tensorflow/c/tf_status.h>
#include <tensorflow/c/tf_tensor.h>
#include <tensorflow/c/tf_tstring.h>

CSM_BEGIN_DECLARATIONS

typedef struct TF_ApiDefMap TF_ApiDefMap;
typedef struct TF_DeprecatedSession TF_DeprecatedSession;
typedef struct TF_DeviceList TF_DeviceList;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions;
typedef struct TF_Graph TF_Graph;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;
typedef struct TF_Library TF_Library;
typedef struct TF_Operation TF_Operation;
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_Server TF_Server;
typedef struct TF_Session TF_Session;
typedef struct TF_SessionOptions TF_SessionOptions;

/* One of an operation's results, and one of its operands. */
typedef struct TF_Output {
  TF_Operation* oper;
  int index;
} TF_Output;

typedef struct TF_Input {
  TF_Operation* oper;
  int index;
} TF_Input;

/* list_size is -1 for a single value. total_size adds up the lengths of strings or the ranks of
 * shapes, and is otherwise -1. */
typedef struct TF_AttrMetadata {
  unsigned char is_list;
  int64_t list_size;
  TF_AttrType type;
  int64_t total_size;
} TF_AttrMetadata;

/* The release of TensorFlow whose behaviour libcsm follows. */
CSM_LOCAL const char* TF_Version(void);

/* Gives `tensor` the dtype, shape and contents of a TensorProto. */
CSM_API void TF_TensorFromProto(const TF_Buffer* proto, CSM_CHANGED TF_Tensor* tensor,
                                TF_Status* status);

/* ---- Sessions ---- */

CSM_API CSM_OWNED TF_SessionOptions* TF_NewSessionOptions(void);
CSM_API void TF_DeleteSessionOptions(CSM_TAKEN TF_SessionOptions* options);
/* Only "", this process, can be a session's target. */
CSM_API void TF_SetTarget(TF_SessionOptions* options, const char* target);
/* Of a ConfigProto, intra_op_parallelism_threads and operation_timeout_in_ms count. */
CSM_API void TF_SetConfig(TF_SessionOptions* options, CSM_IN(length) const void* proto,
                          size_t length, TF_Status* status);

/* Fills `graph`, which must be empty, and `meta_graph`, which gets the MetaGraphDef. */
CSM_API CSM_OWNED TF_Session* TF_LoadSessionFromSavedModel(
    CSM_NULLABLE const TF_SessionOptions* options, CSM_NULLABLE const TF_Buffer* run_options,
    const char* folder, CSM_IN(tag_count) const char* const* tags, int tag_count, TF_Graph* graph,
    CSM_NULLABLE TF_Buffer* meta_graph, TF_Status* status);
/* The graph may go on growing, and may be deleted before the session. */
CSM_API CSM_OWNED TF_Session* TF_NewSession(TF_Graph* graph,
                                            CSM_NULLABLE const TF_SessionOptions* options,
                                            TF_Status* status);
/* Calls under way finish. Later ones are TF_CANCELLED. */
CSM_API void TF_CloseSession(TF_Session* session, TF_Status* status);
CSM_API void TF_DeleteSession(CSM_TAKEN TF_Session* session, TF_Status* status);

/* The caller keeps `feed_values` and owns `results`, which are all NULL after a failure. Of a
 * RunOptions, timeout_in_ms counts. `run_metadata` stays empty. */
CSM_API void TF_SessionRun(TF_Session* session, CSM_NULLABLE const TF_Buffer* run_options,
                           CSM_IN(feed_count) const TF_Output* feeds,
                           CSM_IN(feed_count) TF_Tensor* const* feed_values, int feed_count,
                           CSM_IN(fetch_count) const TF_Output* fetches,
                           CSM_OUT_EXACTLY(fetch_count) TF_Tensor** results, int fetch_count,
                           CSM_IN(target_count) const TF_Operation* const* targets,
                           int target_count, CSM_NULLABLE TF_Buffer* run_metadata,
                           TF_Status* status);
/* Changes nothing: a session follows its graph. */
CSM_API void TF_ExtendSession(TF_Session* session, TF_Status* status);

/* There is one device, the CPU. */
CSM_API CSM_OWNED TF_DeviceList* TF_SessionListDevices(TF_Session* session, TF_Status* status);
CSM_API void TF_DeleteDeviceList(CSM_TAKEN TF_DeviceList* devices);
CSM_API int TF_DeviceListCount(const TF_DeviceList* devices);
CSM_API const char* TF_DeviceListName(const TF_DeviceList* devices, int index, TF_Status* status);
CSM_API const char* TF_DeviceListType(const TF_DeviceList* devices, int index, TF_Status* status);
CSM_API int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* devices, int index,
                                         TF_Status* status);
CSM_API uint64_t TF_DeviceListIncarnation(const TF_DeviceList* devices, int index,
                                          TF_Status* status);

/* ---- The older kind of session, which has its own graph and takes names ---- */

CSM_API CSM_OWNED TF_DeprecatedSession* TF_NewDeprecatedSession(
    CSM_NULLABLE const TF_SessionOptions* options, TF_Status* status);
CSM_API void TF_CloseDeprecatedSession(TF_DeprecatedSession* session, TF_Status* status);
CSM_API void TF_DeleteDeprecatedSession(CSM_TAKEN TF_DeprecatedSession* session, TF_Status* status);
/* The nodes of this GraphDef may read those that the session has already. */
CSM_API void TF_ExtendGraph(TF_DeprecatedSession* session, CSM_IN(length) const void* graph_def,
                            size_t length, TF_Status* status);
CSM_API void TF_Run(
    TF_DeprecatedSession* session, CSM_NULLABLE const TF_Buffer* run_options,
    CSM_IN(feed_count) const char** feeds, CSM_IN(feed_count) TF_Tensor** feed_values,
    int feed_count, CSM_IN(fetch_count) const char** fetches,
    CSM_OUT_EXACTLY(fetch_count) TF_Tensor** results, int fetch_count,
    CSM_IN(target_count) const char** targets, int target_count,
    CSM_NULLABLE TF_Buffer* run_metadata, TF_Status* status);
CSM_API CSM_OWNED TF_DeviceList* TF_DeprecatedSessionListDevices(TF_DeprecatedSession* session,
                                                                 TF_Status* status);

/* ---- Graphs ---- */

CSM_API CSM_OWNED TF_Graph* TF_NewGraph(void);
CSM_API void TF_DeleteGraph(CSM_TAKEN TF_Graph* graph);
/* NULL if there is none. This takes "x", not the tensor's name "x:0". */
CSM_API TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name);
/* Start with *position at 0, and go on until the result is NULL. */
CSM_API TF_Operation* TF_GraphNextOperation(TF_Graph* graph, CSM_CURSOR size_t* position);
CSM_API void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* graph_def, TF_Status* status);
CSM_API void TF_GraphVersions(TF_Graph* graph, TF_Buffer* version_def, TF_Status* status);

/* An unknown rank or size is -1. */
CSM_API int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status);
CSM_API void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output,
                                    CSM_OUT_EXACTLY(rank) int64_t* dims, int rank,
                                    TF_Status* status);
CSM_API void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output,
                                    CSM_NULLABLE CSM_IN(rank) const int64_t* dims, int rank,
                                    TF_Status* status);
/* False if the value depends on feeds, state or chance. */
CSM_API unsigned char TF_TryEvaluateConstant(TF_Graph* graph, TF_Output output,
                                             CSM_OUT TF_Tensor** value, TF_Status* status);
/* Changes nothing: an op with no shape rule has outputs of unknown shape. */
CSM_API void TF_SetRequireShapeInferenceFns(TF_Graph* graph, bool require);

/* The OpDef of an op or of one of the graph's functions, and an OpList of all of csm's ops. That of
 * an op has its arguments, and the types and defaults of its attributes. */
CSM_API void TF_GraphGetOpDef(TF_Graph* graph, const char* op_type, TF_Buffer* op_def,
                              TF_Status* status);
CSM_API CSM_OWNED TF_Buffer* TF_GetAllOpList(void);

/* ---- Importing a GraphDef ---- */

CSM_API CSM_OWNED TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions(void);
CSM_API void TF_DeleteImportGraphDefOptions(CSM_TAKEN TF_ImportGraphDefOptions* options);
CSM_API void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions* options,
                                               const char* prefix);
CSM_API void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions* options,
                                                      const char* device);
/* Imported nodes read `replacement` wherever they read that output of the imported node `name`. */
CSM_API void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions* options,
                                                     const char* name, int index,
                                                     TF_Output replacement);
/* Likewise for the control edges from `name`. */
CSM_API void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions* options,
                                                            const char* name,
                                                            TF_Operation* replacement);
/* No imported node runs before `operation` has. */
CSM_API void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions* options,
                                                          TF_Operation* operation);
/* With these, a node's name or a prefix that is taken gains "_1", "_2" and so on. */
CSM_API void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions* options,
                                                      unsigned char enable);
CSM_API void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions* options,
                                                       unsigned char enable);
/* Ask for an output or a node by its name in the GraphDef. */
CSM_API void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions* options,
                                                     const char* name, int index);
CSM_API void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions* options,
                                                        const char* name);
CSM_API int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions* options);
CSM_API int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions* options);

/* After a failure the graph is as it was. */
CSM_API void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def,
                                    CSM_NULLABLE const TF_ImportGraphDefOptions* options,
                                    TF_Status* status);
/* `count` must be the number of outputs that were asked for. */
CSM_API void TF_GraphImportGraphDefWithReturnOutputs(
    TF_Graph* graph, const TF_Buffer* graph_def,
    CSM_NULLABLE const TF_ImportGraphDefOptions* options, CSM_OUT_WITHIN(count) TF_Output* outputs,
    int count, TF_Status* status);
CSM_API CSM_OWNED TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults(
    TF_Graph* graph, const TF_Buffer* graph_def,
    CSM_NULLABLE const TF_ImportGraphDefOptions* options, TF_Status* status);
CSM_API void TF_DeleteImportGraphDefResults(CSM_TAKEN TF_ImportGraphDefResults* results);
CSM_API void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults* results, int* count,
                                                   CSM_OUT_LENT(count) TF_Output** outputs);
CSM_API void TF_ImportGraphDefResultsReturnOperations(
    TF_ImportGraphDefResults* results, int* count, CSM_OUT_LENT(count) TF_Operation*** operations);
/* The input mappings that name something that the GraphDef neither has nor reads. */
CSM_API void TF_ImportGraphDefResultsMissingUnusedInputMappings(
    TF_ImportGraphDefResults* results, int* count, CSM_OUT_LENT(count) const char*** names,
    CSM_OUT_LENT(count) int** indexes);

/* ---- Looking at operations ---- */

CSM_API const char* TF_OperationName(TF_Operation* operation);
CSM_API const char* TF_OperationOpType(TF_Operation* operation);
CSM_API const char* TF_OperationDevice(TF_Operation* operation);
CSM_API void TF_OperationToNodeDef(TF_Operation* operation, TF_Buffer* node_def, TF_Status* status);
CSM_API int TF_OperationNumInputs(TF_Operation* operation);
CSM_API int TF_OperationNumOutputs(TF_Operation* operation);
CSM_API int TF_OperationInputListLength(TF_Operation* operation, const char* argument,
                                        TF_Status* status);
CSM_API int TF_OperationOutputListLength(TF_Operation* operation, const char* argument,
                                         TF_Status* status);
/* A reference to a TF1 variable has its element type plus 100. */
CSM_API TF_DataType TF_OperationInputType(TF_Input input);
CSM_API TF_DataType TF_OperationOutputType(TF_Output output);
CSM_API TF_Output TF_OperationInput(TF_Input input);
CSM_API void TF_OperationAllInputs(TF_Operation* operation, CSM_OUT_UP_TO(room) TF_Output* inputs,
                                   int room);
CSM_API int TF_OperationOutputNumConsumers(TF_Output output);
CSM_API int TF_OperationOutputConsumers(TF_Output output, CSM_OUT_UP_TO(room) TF_Input* consumers,
                                        int room);
CSM_API int TF_OperationNumControlInputs(TF_Operation* operation);
CSM_API int TF_OperationGetControlInputs(TF_Operation* operation,
                                         CSM_OUT_UP_TO(room) TF_Operation** operations, int room);
CSM_API int TF_OperationNumControlOutputs(TF_Operation* operation);
CSM_API int TF_OperationGetControlOutputs(TF_Operation* operation,
                                          CSM_OUT_UP_TO(room) TF_Operation** operations, int room);

/* Attributes are in the order of their names, those with defaults included. A name is written with
 * no terminator. */
CSM_API int TF_OperationGetNumAttrs(TF_Operation* operation);
CSM_API int TF_OperationGetAttrNameLength(TF_Operation* operation, int index);
CSM_API void TF_OperationGetAttrName(TF_Operation* operation, int index, CSM_OUT_UNSIZED char* name,
                                     TF_Status* status);

/* The metadata says how much room a getter needs. The caller owns the tensors that it gets. */
CSM_API TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* operation, const char* name,
                                                    TF_Status* status);
CSM_API void TF_OperationGetAttrBool(TF_Operation* operation, const char* name,
                                     CSM_OUT unsigned char* value, TF_Status* status);
CSM_API void TF_OperationGetAttrInt(TF_Operation* operation, const char* name,
                                    CSM_OUT int64_t* value, TF_Status* status);
CSM_API void TF_OperationGetAttrFloat(TF_Operation* operation, const char* name,
                                      CSM_OUT float* value, TF_Status* status);
CSM_API void TF_OperationGetAttrType(TF_Operation* operation, const char* name,
                                     CSM_OUT TF_DataType* value, TF_Status* status);
CSM_API void TF_OperationGetAttrString(TF_Operation* operation, const char* name,
                                       CSM_OUT_UP_TO(room) void* value, size_t room,
                                       TF_Status* status);
CSM_API void TF_OperationGetAttrShape(TF_Operation* operation, const char* name,
                                      CSM_OUT_UP_TO(room) int64_t* dims, int room,
                                      TF_Status* status);
CSM_API void TF_OperationGetAttrTensor(TF_Operation* operation, const char* name,
                                       CSM_OUT TF_Tensor** value, TF_Status* status);
CSM_API void TF_OperationGetAttrBoolList(TF_Operation* operation, const char* name,
                                         CSM_OUT_UP_TO(room) unsigned char* values, int room,
                                         TF_Status* status);
CSM_API void TF_OperationGetAttrIntList(TF_Operation* operation, const char* name,
                                        CSM_OUT_UP_TO(room) int64_t* values, int room,
                                        TF_Status* status);
CSM_API void TF_OperationGetAttrFloatList(TF_Operation* operation, const char* name,
                                          CSM_OUT_UP_TO(room) float* values, int room,
                                          TF_Status* status);
CSM_API void TF_OperationGetAttrTypeList(TF_Operation* operation, const char* name,
                                         CSM_OUT_UP_TO(room) TF_DataType* values, int room,
                                         TF_Status* status);
CSM_API void TF_OperationGetAttrTensorList(TF_Operation* operation, const char* name,
                                           CSM_OUT_UP_TO(room) TF_Tensor** values, int room,
                                           TF_Status* status);
CSM_API void TF_OperationGetAttrStringList(
    TF_Operation* operation, const char* name,
    CSM_OUT_ROWS(lengths, room, storage, storage_room) void** values, size_t* lengths, int room,
    void* storage, size_t storage_room, TF_Status* status);
CSM_API void TF_OperationGetAttrShapeList(
    TF_Operation* operation, const char* name,
    CSM_OUT_ROWS(ranks, room, storage, storage_room) int64_t** dims, int* ranks, int room,
    int64_t* storage, int storage_room, TF_Status* status);
CSM_API void TF_OperationGetAttrTensorShapeProto(TF_Operation* operation, const char* name,
                                                 TF_Buffer* shape, TF_Status* status);
CSM_API void TF_OperationGetAttrTensorShapeProtoList(
    TF_Operation* operation, const char* name, CSM_OWNED CSM_OUT_UP_TO(room) TF_Buffer** shapes,
    int room, TF_Status* status);
CSM_API void TF_OperationGetAttrValueProto(TF_Operation* operation, const char* name,
                                           TF_Buffer* attr_value, TF_Status* status);

/* ---- Adding operations ---- */

/* TF_FinishOperation reports any mistake in the calls before it. Attributes that follow from the
 * inputs, and those with defaults, need not be set. */
CSM_API CSM_OWNED TF_OperationDescription* TF_NewOperation(TF_Graph* graph, const char* op_type,
                                                           const char* name);
CSM_API TF_Operation* TF_FinishOperation(CSM_TAKEN TF_OperationDescription* draft,
                                         TF_Status* status);
/* The same two again: libcsm's graphs need no lock from the host. */
CSM_API CSM_OWNED TF_OperationDescription* TF_NewOperationLocked(TF_Graph* graph,
                                                                 const char* op_type,
                                                                 const char* name);
CSM_API TF_Operation* TF_FinishOperationLocked(CSM_TAKEN TF_OperationDescription* draft,
                                               TF_Status* status);
CSM_API void TF_AddInput(TF_OperationDescription* draft, TF_Output input);
CSM_API void TF_AddInputList(TF_OperationDescription* draft, CSM_IN(count) const TF_Output* inputs,
                             int count);
CSM_API void TF_AddControlInput(TF_OperationDescription* draft, TF_Operation* input);
CSM_API void TF_SetDevice(TF_OperationDescription* draft, const char* device);
CSM_API void TF_ColocateWith(TF_OperationDescription* draft, TF_Operation* other);
CSM_API void TF_SetAttrBool(TF_OperationDescription* draft, const char* name, unsigned char value);
CSM_API void TF_SetAttrInt(TF_OperationDescription* draft, const char* name, int64_t value);
CSM_API void TF_SetAttrFloat(TF_OperationDescription* draft, const char* name, float value);
CSM_API void TF_SetAttrType(TF_OperationDescription* draft, const char* name, TF_DataType value);
CSM_API void TF_SetAttrString(TF_OperationDescription* draft, const char* name,
                              CSM_IN(length) const void* value, size_t length);
CSM_API void TF_SetAttrShape(TF_OperationDescription* draft, const char* name,
                             CSM_NULLABLE CSM_IN(rank) const int64_t* dims, int rank);
CSM_API void TF_SetAttrTensor(TF_OperationDescription* draft, const char* name, TF_Tensor* value,
                              TF_Status* status);
CSM_API void TF_SetAttrBoolList(TF_OperationDescription* draft, const char* name,
                                CSM_IN(count) const unsigned char* values, int count);
CSM_API void TF_SetAttrIntList(TF_OperationDescription* draft, const char* name,
                               CSM_IN(count) const int64_t* values, int count);
CSM_API void TF_SetAttrFloatList(TF_OperationDescription* draft, const char* name,
                                 CSM_IN(count) const float* values, int count);
CSM_API void TF_SetAttrTypeList(TF_OperationDescription* draft, const char* name,
                                CSM_IN(count) const TF_DataType* values, int count);
CSM_API void TF_SetAttrStringList(TF_OperationDescription* draft, const char* name,
                                  CSM_IN_ROWS(lengths, count) const void* const* values,
                                  const size_t* lengths, int count);
CSM_API void TF_SetAttrShapeList(TF_OperationDescription* draft, const char* name,
                                 CSM_NULLABLE CSM_IN_ROWS(ranks, count) const int64_t* const* dims,
                                 const int* ranks, int count);
CSM_API void TF_SetAttrValueProto(TF_OperationDescription* draft, const char* name,
                                  CSM_IN(length) const void* proto, size_t length,
                                  TF_Status* status);
CSM_API void TF_SetAttrTensorList(TF_OperationDescription* draft, const char* name,
                                  CSM_IN(count) TF_Tensor* const* values, int count,
                                  TF_Status* status);
CSM_API void TF_SetAttrFuncName(TF_OperationDescription* draft, const char* name,
                                CSM_IN(length) const char* value, size_t length);
CSM_API void TF_SetAttrPlaceholder(TF_OperationDescription* draft, const char* name,
                                   const char* placeholder);
CSM_API void TF_SetAttrTensorShapeProto(TF_OperationDescription* draft, const char* name,
                                        CSM_IN(length) const void* proto, size_t length,
                                        TF_Status* status);
CSM_API void TF_SetAttrTensorShapeProtoList(TF_OperationDescription* draft, const char* name,
                                            CSM_IN_ROWS(lengths, count) const void* const* protos,
                                            const size_t* lengths, int count, TF_Status* status);

/* ---- Changing operations ---- */

/* A session that has run the graph with the operation in it, or that was loaded with it, gives
 * TF_FAILED_PRECONDITION from then on. A new device or full type does not count as a change. */
CSM_API void TF_UpdateEdge(TF_Graph* graph, TF_Output source, TF_Input input, TF_Status* status);
CSM_API void TF_AddOperationControlInput(TF_Graph* graph, TF_Operation* operation,
                                         TF_Operation* input);
CSM_API void TF_RemoveAllControlInputs(TF_Graph* graph, TF_Operation* operation);
CSM_API void TF_SetAttr(TF_Graph* graph, TF_Operation* operation, const char* name,
                        TF_Buffer* attr_value, TF_Status* status);
CSM_API void TF_ClearAttr(TF_Graph* graph, TF_Operation* operation, const char* name,
                          TF_Status* status);
CSM_API void TF_SetRequestedDevice(TF_Graph* graph, TF_Operation* operation, const char* device);
CSM_API void TF_SetFullType(TF_Graph* graph, TF_Operation* operation, const TF_Buffer* full_type);

/* ---- Functions ---- */

/* Graphs and contexts keep copies of the functions that they are given, and give out copies. */
CSM_API CSM_OWNED TF_Function* TF_FunctionImportFunctionDef(CSM_IN(length) const void* proto,
                                                            size_t length, TF_Status* status);
CSM_API void TF_DeleteFunction(CSM_TAKEN TF_Function* function);
CSM_API const char* TF_FunctionName(TF_Function* function);
CSM_API void TF_FunctionToFunctionDef(TF_Function* function, TF_Buffer* function_def,
                                      TF_Status* status);
CSM_API void TF_FunctionSetAttrValueProto(TF_Function* function, const char* name,
                                          CSM_IN(length) const void* proto, size_t length,
                                          TF_Status* status);
CSM_API void TF_FunctionGetAttrValueProto(TF_Function* function, const char* name,
                                          TF_Buffer* attr_value, TF_Status* status);
/* The function's name can then be the type of a new operation. */
CSM_API void TF_GraphCopyFunction(TF_Graph* graph, const TF_Function* function,
                                  CSM_NULLABLE const TF_Function* gradient, TF_Status* status);
CSM_API int TF_GraphNumFunctions(TF_Graph* graph);
CSM_API int TF_GraphGetFunctions(TF_Graph* graph,
                                 CSM_OWNED CSM_OUT_WITHIN(room) TF_Function** functions, int room,
                                 TF_Status* status);

/* With a `body_count` of -1, the body is every operation but those of the inputs. `options` must be
 * NULL. Arguments, and results that are given no names, are called after their operations. */
CSM_API CSM_OWNED TF_Function* TF_GraphToFunction(
    const TF_Graph* graph, const char* name, unsigned char append_hash, int body_count,
    CSM_NULLABLE CSM_IN(body_count) const TF_Operation* const* body, int input_count,
    CSM_IN(input_count) const TF_Output* inputs, int output_count,
    CSM_IN(output_count) const TF_Output* outputs,
    CSM_OPTIONAL(output_count) const char* const* output_names,
    CSM_NULLABLE const TF_FunctionOptions* options, CSM_NULLABLE const char* description,
    TF_Status* status);
/* A call runs the `effects`, though no result may need them. */
CSM_API CSM_OWNED TF_Function* TF_GraphToFunctionWithControlOutputs(
    const TF_Graph* graph, const char* name, unsigned char append_hash, int body_count,
    CSM_NULLABLE CSM_IN(body_count) const TF_Operation* const* body, int input_count,
    CSM_IN(input_count) const TF_Output* inputs, int output_count,
    CSM_IN(output_count) const TF_Output* outputs,
    CSM_OPTIONAL(output_count) const char* const* output_names, int effect_count,
    CSM_IN(effect_count) const TF_Operation* const* effects,
    CSM_OPTIONAL(effect_count) const char* const* effect_names,
    CSM_NULLABLE const TF_FunctionOptions* options, CSM_NULLABLE const char* description,
    TF_Status* status);

/* ---- What is there only so that hosts link ---- */

typedef void (*CSM_LogListener)(const char* message);

typedef struct TF_WhileParams {
  const int ninputs;
  TF_Graph* const cond_graph;
  const TF_Output* const cond_inputs;
  TF_Output cond_output;
  TF_Graph* const body_graph;
  const TF_Output* const body_inputs;
  TF_Output* const body_outputs;
  const char* name;
} TF_WhileParams;

CSM_UNIMPLEMENTED TF_WhileParams TF_NewWhile(TF_Graph* graph, TF_Output* inputs, int count,
                                             TF_Status* status);
CSM_UNIMPLEMENTED void TF_FinishWhile(const TF_WhileParams* loop, TF_Status* status,
                                      TF_Output* outputs);
CSM_UNIMPLEMENTED void TF_AbortWhile(const TF_WhileParams* loop);
CSM_UNIMPLEMENTED void TF_AddWhileInputHack(TF_Graph* graph, TF_Output source, TF_Operation* loop,
                                            TF_Status* status);
CSM_UNIMPLEMENTED TF_Buffer* TF_GetHandleShapeAndType(TF_Graph* graph, TF_Output output);
CSM_UNIMPLEMENTED void TF_SetHandleShapeAndType(TF_Graph* graph, TF_Output output,
                                                const void* proto, size_t length,
                                                TF_Status* status);
/* Its buffer holds a C++ object of TensorFlow's. */
CSM_UNIMPLEMENTED TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResultsNoSerialization(
    TF_Graph* graph, const TF_Buffer* graph_def, const TF_ImportGraphDefOptions* options,
    TF_Status* status);

CSM_UNIMPLEMENTED void TF_AddGradients(TF_Graph* graph, TF_Output* y, int y_count, TF_Output* x,
                                       int x_count, TF_Output* dx, TF_Status* status,
                                       TF_Output* dy);
CSM_UNIMPLEMENTED void TF_AddGradientsWithPrefix(TF_Graph* graph, const char* prefix, TF_Output* y,
                                                 int y_count, TF_Output* x, int x_count,
                                                 TF_Output* dx, TF_Status* status, TF_Output* dy);
CSM_UNIMPLEMENTED void TF_SessionPRunSetup(TF_Session* session, const TF_Output* feeds,
                                           int feed_count, const TF_Output* fetches,
                                           int fetch_count, const TF_Operation* const* targets,
                                           int target_count, const char** handle,
                                           TF_Status* status);
CSM_UNIMPLEMENTED void TF_SessionPRun(TF_Session* session, const char* handle,
                                      const TF_Output* feeds, TF_Tensor* const* feed_values,
                                      int feed_count, const TF_Output* fetches, TF_Tensor** results,
                                      int fetch_count, const TF_Operation* const* targets,
                                      int target_count, TF_Status* status);
CSM_UNIMPLEMENTED void TF_PRunSetup(
    TF_DeprecatedSession* session, const char** feeds, int feed_count, const char** fetches,
    int fetch_count, const char** targets, int target_count, const char** handle,
    TF_Status* status);
CSM_UNIMPLEMENTED void TF_PRun(
    TF_DeprecatedSession* session, const char* handle, const char** feeds, TF_Tensor** feed_values,
    int feed_count, const char** fetches, TF_Tensor** results, int fetch_count,
    const char** targets, int target_count, TF_Status* status);
CSM_UNIMPLEMENTED void TF_DeletePRunHandle(const char* handle);

CSM_UNIMPLEMENTED TF_Library* TF_LoadLibrary(const char* file, TF_Status* status);
CSM_UNIMPLEMENTED TF_Buffer TF_GetOpList(TF_Library* library);
CSM_UNIMPLEMENTED void TF_DeleteLibraryHandle(TF_Library* library);
CSM_UNIMPLEMENTED void TF_RegisterFilesystemPlugin(const char* file, TF_Status* status);
CSM_UNIMPLEMENTED void TF_RegisterLogListener(CSM_LogListener listener);
CSM_UNIMPLEMENTED TF_Buffer* TF_GetAllRegisteredKernels(TF_Status* status);
CSM_UNIMPLEMENTED TF_Buffer* TF_GetRegisteredKernelsForOp(const char* op_type, TF_Status* status);
CSM_UNIMPLEMENTED TF_ApiDefMap* TF_NewApiDefMap(TF_Buffer* op_list, TF_Status* status);
CSM_UNIMPLEMENTED void TF_DeleteApiDefMap(TF_ApiDefMap* map);
CSM_UNIMPLEMENTED void TF_ApiDefMapPut(TF_ApiDefMap* map, const char* text, size_t length,
                                       TF_Status* status);
CSM_UNIMPLEMENTED TF_Buffer* TF_ApiDefMapGet(TF_ApiDefMap* map, const char* op_type, size_t length,
                                             TF_Status* status);

CSM_UNIMPLEMENTED TF_Server* TF_NewServer(const void* proto, size_t length, TF_Status* status);
CSM_UNIMPLEMENTED void TF_ServerStart(TF_Server* server, TF_Status* status);
CSM_UNIMPLEMENTED void TF_ServerStop(TF_Server* server, TF_Status* status);
CSM_UNIMPLEMENTED void TF_ServerJoin(TF_Server* server, TF_Status* status);
CSM_UNIMPLEMENTED const char* TF_ServerTarget(TF_Server* server);
CSM_UNIMPLEMENTED void TF_DeleteServer(TF_Server* server);
CSM_UNIMPLEMENTED void TF_Reset(const TF_SessionOptions* options, const char** containers,
                                int count, TF_Status* status);

CSM_END_DECLARATIONS

#endif
