/* The marks on libcsm's declarations. A compiler sees nothing of them. They tell the reader how a
 * function is called, and libcsm's entry points and csm.c_api are generated from them. */

#ifndef TENSORFLOW_C_C_API_MACROS_H_
#define TENSORFLOW_C_C_API_MACROS_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define CSM_BEGIN_DECLARATIONS extern "C" {
#define CSM_END_DECLARATIONS }
#else
#define CSM_BEGIN_DECLARATIONS
#define CSM_END_DECLARATIONS
#endif

/* Each function has one of these. */
#define CSM_API           /* starts the runtime if need be */
#define CSM_SHORTCUT      /* likewise, but the common case is plain C and takes no lock */
#define CSM_LOCAL         /* plain C, which works without the runtime */
#define CSM_UNIMPLEMENTED /* is there for hosts to link, and reports TF_UNIMPLEMENTED */

/* The caller deletes the result or output. Any other pointer lasts as long as its source. */
#define CSM_OWNED

/* On parameters. Arrays name the parameters that hold their sizes. */
#define CSM_TAKEN                   /* the function deletes it */
#define CSM_CHANGED                 /* a tensor that is given other contents */
#define CSM_NULLABLE                /* may be NULL or, if it is a shape, of rank -1 */
#define CSM_IN(count)               /* an array to read */
#define CSM_OPTIONAL(count)         /* an array to read, or NULL */
#define CSM_IN_ROWS(lengths, count) /* an array of arrays to read */
#define CSM_CURSOR                  /* is read, and then moved on */
#define CSM_OUT                     /* receives the answer */
#define CSM_OUT_UP_TO(room)         /* receives as much as fits; an int result counts it all */
#define CSM_OUT_WITHIN(room)        /* receives no more than fits; an int result counts that */
#define CSM_OUT_UNSIZED             /* receives bytes whose length another function tells */
#define CSM_OUT_LENT(count)         /* receives the address of an array, and *count its length */
#define CSM_OUT_EXACTLY(count)      /* receives the answer, which must be of that length */
#define CSM_OUT_COUNTED(count)      /* *count is the room going in, and the length coming out */
#define CSM_OUT_ROWS(lengths, room, storage, storage_room) /* receives pointers into storage */

/* For hosts that declare further functions in TensorFlow's manner. */
#ifndef TF_CAPI_EXPORT
#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#endif
#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

#endif
