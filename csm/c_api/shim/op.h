/* An eager op that is being filled in. Until it is executed, it needs nothing of Python. */

#ifndef CSM_OP_H
#define CSM_OP_H

#include "objects.h"

enum { CSM_INLINE_BYTES = 256, CSM_KNOWN_OP_SLOTS = 4096 };

typedef struct {
  char* data;
  size_t length, room;
  char inline_data[CSM_INLINE_BYTES] __attribute__((aligned(sizeof(void*))));
} csm_bytes;

/* All but an op's tensors is a run of notes, whose bytes are the key to its kernel. */
typedef enum {
  CSM_NOTE_TYPE,
  CSM_NOTE_INPUT, /* its dtype */
  CSM_NOTE_LIST,  /* its length, as an int; the inputs follow */
  CSM_NOTE_ATTR,
  CSM_NOTE_DEVICE,
  CSM_NOTE_FAILURE
} csm_topic;

/* Its name and its data follow. An attribute's `form` is a letter, which `attributes` explains. */
typedef struct {
  uint16_t topic, form;
  uint32_t name_length;
  uint64_t length;
} csm_note;

/* The `argument` of `subject` is what executes it. The `data` is a context's table of known ops, or
 * NULL for the call of a model's function. `inputs` holds pointers to handles. */
struct TFE_Op {
  csm_kind kind;
  bool is_single; /* its type is in the table, and so it runs no function */
  csm_storage* subject;
  csm_bytes notes, inputs;
};

/* Those that give NULL or false are short of memory, and have changed nothing. */
TFE_Op* csm_new_op(csm_storage* subject, const char* type);
/* As in TensorFlow, an attribute keeps the first value that it is given. */
bool csm_note_down(TFE_Op* op, csm_topic topic, char form, const char* name, const void* data,
                   size_t length);
void csm_forget(TFE_Op* op, csm_topic topic);
bool csm_add_inputs(TFE_Op* op, TF_Tensor* const* handles, int count, bool is_list);
void csm_drop_inputs(TFE_Op* op);

static inline int csm_input_count(const TFE_Op* op) { return op->inputs.length / sizeof(void*); }
static inline TF_Tensor* csm_input(const TFE_Op* op, int index) {
  return ((TF_Tensor**)op->inputs.data)[index];
}

/* The table only grows, under the GIL, and does not own its names. Any thread may read it. */
void csm_admit_op(csm_storage* context, const char* type);
bool csm_knows_op(const csm_storage* context, const char* type);

#endif
