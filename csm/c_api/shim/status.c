/* Statuses, buffers and string cells. */

#define _GNU_SOURCE 1
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "objects.h"

/* The key and the value follow it. */
typedef struct payload {
  struct payload* next;
  char *value, key[];
} payload;

struct TF_Status {
  csm_kind kind;
  TF_Code code;
  char* message;
  payload* payloads;
};

const char* TF_Version(void) { return "2.22.1"; }

TF_Status* TF_NewStatus(void) {
  TF_Status* status = malloc(sizeof *status);
  if (status) *status = (TF_Status){CSM_KIND_STATUS, TF_OK, NULL, NULL};
  return status;
}

void TF_DeleteStatus(TF_Status* target) {
  if (!csm_is(target, CSM_KIND_STATUS)) return;
  TF_SetStatus(target, TF_OK, "");
  free(target);
}

void TF_SetStatus(TF_Status* target, TF_Code code, const char* message) {
  if (!csm_is(target, CSM_KIND_STATUS)) return;
  /* Threads may share a status for as long as all goes well, so success writes nothing. */
  if (code == TF_OK && target->code == TF_OK) return;
  char* before = target->message; /* `message` may point into it */
  target->code = code;
  target->message = code != TF_OK && message ? strdup(message) : NULL;
  free(before);
  for (payload* first; (first = target->payloads); free(first)) target->payloads = first->next;
}

void TF_SetPayload(TF_Status* target, const char* key, const char* value) {
  if (!csm_is(target, CSM_KIND_STATUS) || target->code == TF_OK || !key || !value) return;
  payload *added = malloc(sizeof *added + strlen(key) + strlen(value) + 2), **place;
  if (!added) return;
  added->value = stpcpy(added->key, key) + 1;
  strcpy(added->value, value);
  for (place = &target->payloads; *place && strcmp((*place)->key, key);) place = &(*place)->next;
  added->next = *place ? (*place)->next : NULL;
  free(*place);
  *place = added;
}

void TF_ForEachPayload(const TF_Status* source, TF_PayloadVisitor visitor, void* capture) {
  if (!csm_is(source, CSM_KIND_STATUS) || !visitor) return;
  for (payload* each = source->payloads; each; each = each->next) {
    visitor(each->key, each->value, capture);
  }
}

static TF_Code code_of_errno(int number) {
  switch (number) {
    case 0:
      return TF_OK;
    case E2BIG: case EDESTADDRREQ: case EDOM: case EFAULT: case EILSEQ: case EINVAL:
    case ENAMETOOLONG: case ENOPROTOOPT: case ENOSTR: case ENOTSOCK: case ENOTTY: case EPROTOTYPE:
    case ESPIPE:
      return TF_INVALID_ARGUMENT;
    case ETIME: case ETIMEDOUT:
      return TF_DEADLINE_EXCEEDED;
    case ENODEV: case ENOENT: case ENXIO: case ESRCH:
      return TF_NOT_FOUND;
    case EADDRNOTAVAIL: case EALREADY: case EEXIST:
      return TF_ALREADY_EXISTS;
    case EACCES: case EPERM: case EROFS:
      return TF_PERMISSION_DENIED;
    case EADDRINUSE: case EBADF: case EBUSY: case ECHILD: case EISCONN: case EISDIR: case ENOTBLK:
    case ENOTCONN: case ENOTDIR: case ENOTEMPTY: case EPIPE: case ESHUTDOWN: case ETXTBSY:
      return TF_FAILED_PRECONDITION;
    case EDQUOT: case EMFILE: case EMLINK: case ENFILE: case ENOBUFS: case ENODATA: case ENOMEM:
    case ENOSPC: case ENOSR: case EUSERS:
      return TF_RESOURCE_EXHAUSTED;
    case EFBIG: case EOVERFLOW: case ERANGE:
      return TF_OUT_OF_RANGE;
    case EAFNOSUPPORT: case ENOSYS: case ENOTSUP: case EPFNOSUPPORT: case EPROTONOSUPPORT:
    case ESOCKTNOSUPPORT: case EXDEV:
      return TF_UNIMPLEMENTED;
    case EAGAIN: case ECONNABORTED: case ECONNREFUSED: case ECONNRESET: case EHOSTDOWN:
    case EHOSTUNREACH: case EINTR: case ENETDOWN: case ENETRESET: case ENETUNREACH: case ENOLCK:
    case ENOLINK:
#ifdef ENONET
    case ENONET:
#endif
      return TF_UNAVAILABLE;
    case EDEADLK: case ESTALE:
      return TF_ABORTED;
    case ECANCELED:
      return TF_CANCELLED;
    default:
      return TF_UNKNOWN;
  }
}

void TF_SetStatusFromIOError(TF_Status* target, int number, const char* context) {
  csm_report(target, code_of_errno(number), "%s; %s", context ? context : "", strerror(number));
}

TF_Code TF_GetCode(const TF_Status* source) {
  return csm_is(source, CSM_KIND_STATUS) ? source->code : TF_INVALID_ARGUMENT;
}

const char* TF_Message(const TF_Status* source) {
  if (!csm_is(source, CSM_KIND_STATUS)) return "this is not a TF_Status";
  return source->message ? source->message : "";
}

void csm_report(TF_Status* status, TF_Code code, const char* format, ...) {
  char* message;
  va_list values;
  va_start(values, format);
  if (vasprintf(&message, format, values) < 0) message = NULL;
  va_end(values);
  TF_SetStatus(status, code, message);
  free(message);
}

static void free_data(void* data, size_t length) {
  (void)length;
  free(data);
}

bool csm_fill_buffer(TF_Buffer* buffer, const void* data, size_t length) {
  void* copy = data || !length ? malloc(length ? length : 1) : NULL;
  if (!copy) return false;
  if (length) memcpy(copy, data, length);
  *buffer = (TF_Buffer){copy, length, free_data};
  return true;
}

TF_Buffer* TF_NewBuffer(void) { return calloc(1, sizeof(TF_Buffer)); }

TF_Buffer* TF_NewBufferFromString(const void* data, size_t length) {
  TF_Buffer* buffer = TF_NewBuffer();
  if (buffer && csm_fill_buffer(buffer, data, length)) return buffer;
  free(buffer);
  return NULL;
}

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer && buffer->data_deallocator) {
    buffer->data_deallocator((void*)buffer->data, buffer->length);
  }
  free(buffer);
}

TF_Buffer TF_GetBuffer(TF_Buffer* buffer) { return buffer ? *buffer : (TF_Buffer){0}; }

void TF_StringInit(TF_TString* cell) {
  if (cell) TF_TString_Init(cell);
}

void TF_StringDealloc(TF_TString* cell) {
  if (cell) TF_TString_Dealloc(cell);
}

void TF_StringCopy(TF_TString* cell, const char* text, size_t size) {
  if (cell) TF_TString_Copy(cell, text, text ? size : 0);
}

void TF_StringAssignView(TF_TString* cell, const char* text, size_t size) {
  if (cell) TF_TString_AssignView(cell, text, text ? size : 0);
}

const char* TF_StringGetDataPointer(const TF_TString* cell) {
  return cell ? TF_TString_GetDataPointer(cell) : "";
}

size_t TF_StringGetSize(const TF_TString* cell) { return cell ? TF_TString_GetSize(cell) : 0; }

size_t TF_StringGetCapacity(const TF_TString* cell) {
  return cell ? TF_TString_GetCapacity(cell) : 0;
}

TF_TString_Type TF_StringGetType(const TF_TString* cell) {
  return cell ? TF_TString_GetType(cell) : TF_TSTR_SMALL;
}
