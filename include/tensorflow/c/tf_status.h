/* How a call went. Every function that takes a status sets it, to TF_OK if all is well. */

#ifndef TENSORFLOW_C_TF_STATUS_H_
#define TENSORFLOW_C_TF_STATUS_H_

#include <tensorflow/c/c_api_macros.h>

CSM_BEGIN_DECLARATIONS

typedef enum TF_Code {
  TF_OK = 0,
  TF_CANCELLED = 1,
  TF_UNKNOWN = 2,
  TF_INVALID_ARGUMENT = 3,
  TF_DEADLINE_EXCEEDED = 4,
  TF_NOT_FOUND = 5,
  TF_ALREADY_EXISTS = 6,
  TF_PERMISSION_DENIED = 7,
  TF_RESOURCE_EXHAUSTED = 8,
  TF_FAILED_PRECONDITION = 9,
  TF_ABORTED = 10,
  TF_OUT_OF_RANGE = 11,
  TF_UNIMPLEMENTED = 12,
  TF_INTERNAL = 13,
  TF_UNAVAILABLE = 14,
  TF_DATA_LOSS = 15,
  TF_UNAUTHENTICATED = 16
} TF_Code;

typedef struct TF_Status TF_Status;
typedef void (*TF_PayloadVisitor)(const char* key, const char* value, void* capture);

CSM_LOCAL CSM_OWNED TF_Status* TF_NewStatus(void);
CSM_LOCAL void TF_DeleteStatus(CSM_TAKEN TF_Status* target);
CSM_LOCAL void TF_SetStatus(TF_Status* target, TF_Code code, const char* message);
/* The code that suits the errno `number`, with `context` and then the system's words for it. */
CSM_LOCAL void TF_SetStatusFromIOError(TF_Status* target, int number, const char* context);
/* Only a failure has payloads, one for each key, and they go when the status is next set. */
CSM_LOCAL void TF_SetPayload(TF_Status* target, const char* key, const char* value);
CSM_LOCAL void TF_ForEachPayload(const TF_Status* source, TF_PayloadVisitor visitor,
                                 CSM_NULLABLE void* capture);
CSM_LOCAL TF_Code TF_GetCode(const TF_Status* source);
/* Empty for TF_OK. The text lasts until the status next changes. */
CSM_LOCAL const char* TF_Message(const TF_Status* source);

CSM_END_DECLARATIONS

#endif
