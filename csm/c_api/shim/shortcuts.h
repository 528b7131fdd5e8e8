/* The functions marked CSM_SHORTCUT. Each does the common case without the GIL, or declines, and
 * leaves the call, with its errors, to Python. It takes no status, and last a place for any result.
 */

#ifndef CSM_SHORTCUTS_H
#define CSM_SHORTCUTS_H

#include "op.h"

static inline bool shortcut_TFE_NewOp(TFE_Context* context, const char* type, TFE_Op** result) {
  csm_storage* subject = csm_is(context, CSM_KIND_OBJECT) ? ((csm_object*)context)->anchor : NULL;
  return subject && type && csm_knows_op(subject, type) && (*result = csm_new_op(subject, type));
}

static inline bool add_inputs(TFE_Op* op, TFE_TensorHandle** inputs, int count, bool is_list) {
  if (!csm_is(op, CSM_KIND_OP) || !op->subject->data || !inputs || count < 0) return false;
  for (int n = 0; n < count; n++) {
    if (!csm_is(inputs[n], CSM_KIND_HANDLE)) return false;
  }
  return csm_add_inputs(op, (TF_Tensor**)inputs, count, is_list);
}

static inline bool shortcut_TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input) {
  return add_inputs(op, &input, 1, false);
}

static inline bool shortcut_TFE_OpAddInputList(TFE_Op* op, TFE_TensorHandle** inputs, int count) {
  return add_inputs(op, inputs, count, true);
}

static inline bool set_attr(TFE_Op* op, const char* name, char form, const void* data,
                            size_t length) {
  return csm_is(op, CSM_KIND_OP) && name && (data || !length) &&
         csm_note_down(op, CSM_NOTE_ATTR, form, name, data, length);
}

static inline bool shortcut_TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value) {
  return set_attr(op, name, 'B', &value, sizeof value);
}

static inline bool shortcut_TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value) {
  return set_attr(op, name, 'q', &value, sizeof value);
}

static inline bool shortcut_TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value) {
  return set_attr(op, name, 'f', &value, sizeof value);
}

static inline bool shortcut_TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value) {
  return set_attr(op, name, 'i', &value, sizeof value);
}

static inline bool shortcut_TFE_OpSetAttrString(TFE_Op* op, const char* name, const void* value,
                                                size_t length) {
  return set_attr(op, name, 's', value, length);
}

static inline bool shortcut_TFE_OpSetAttrIntList(TFE_Op* op, const char* name,
                                                 const int64_t* values, int count) {
  return count >= 0 && set_attr(op, name, 'l', values, count * sizeof *values);
}

#endif
