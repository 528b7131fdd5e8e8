/* The notes and inputs of eager ops. */

#include "op.h"

static void clear(csm_bytes* bytes) {
  bytes->data = bytes->inline_data;
  bytes->length = 0;
  bytes->room = CSM_INLINE_BYTES;
}

static void discard(csm_bytes* bytes) {
  if (bytes->data != bytes->inline_data) free(bytes->data);
}

static bool make_room(csm_bytes* bytes, size_t more) {
  if (more <= bytes->room - bytes->length) return true;
  const size_t room = 2 * bytes->room + more;
  char* data = more < PTRDIFF_MAX / 2 ? malloc(room) : NULL;
  if (!data) return false;
  memcpy(data, bytes->data, bytes->length);
  discard(bytes);
  bytes->data = data;
  bytes->room = room;
  return true;
}

static void append(csm_bytes* bytes, const void* data, size_t length) {
  if (length) memcpy(bytes->data + bytes->length, data, length);
  bytes->length += length;
}

/* Reads the note at `place`, and gives its whole size. */
static size_t read_note(const char* place, csm_note* note) {
  memcpy(note, place, sizeof *note);
  return sizeof *note + note->name_length + note->length;
}

static bool has_attr(const TFE_Op* op, const char* name, size_t name_length) {
  csm_note note;
  for (size_t at = 0, size; at < op->notes.length; at += size) {
    size = read_note(op->notes.data + at, &note);
    if (note.topic == CSM_NOTE_ATTR && note.name_length == name_length &&
        !memcmp(op->notes.data + at + sizeof note, name, name_length)) {
      return true;
    }
  }
  return false;
}

bool csm_note_down(TFE_Op* op, csm_topic topic, char form, const char* name, const void* data,
                   size_t length) {
  const csm_note note = {topic, form, strlen(name), length};
  if (topic == CSM_NOTE_ATTR && has_attr(op, name, note.name_length)) return true;
  if (length > PTRDIFF_MAX || !make_room(&op->notes, sizeof note + note.name_length + length)) {
    return false;
  }
  append(&op->notes, &note, sizeof note);
  append(&op->notes, name, note.name_length);
  append(&op->notes, data, length);
  return true;
}

void csm_forget(TFE_Op* op, csm_topic topic) {
  csm_note note;
  size_t kept = 0;
  for (size_t at = 0, size; at < op->notes.length; at += size) {
    size = read_note(op->notes.data + at, &note);
    if (note.topic == topic) continue;
    if (kept != at) memmove(op->notes.data + kept, op->notes.data + at, size);
    kept += size;
  }
  op->notes.length = kept;
}

TFE_Op* csm_new_op(csm_storage* subject, const char* type) {
  TFE_Op* op = malloc(sizeof *op);
  if (!op) return NULL;
  op->kind = CSM_KIND_OP;
  op->is_single = type && csm_knows_op(subject, type);
  op->subject = csm_hold(subject);
  clear(&op->notes);
  clear(&op->inputs);
  if (!type || csm_note_down(op, CSM_NOTE_TYPE, 0, type, NULL, 0)) return op;
  TFE_DeleteOp(op);
  return NULL;
}

bool csm_add_inputs(TFE_Op* op, TF_Tensor* const* handles, int count, bool is_list) {
  if (!make_room(&op->inputs, count * sizeof *handles) ||
      !make_room(&op->notes, (count + (size_t)1) * (sizeof(csm_note) + sizeof(int)))) {
    return false;
  }
  /* A model's function checks its inputs itself. */
  const bool is_noted = op->subject->data;
  if (is_noted && is_list) csm_note_down(op, CSM_NOTE_LIST, 0, "", &count, sizeof count);
  for (int n = 0; n < count; n++) {
    const int dtype = csm_retain(handles[n])->dtype;
    if (is_noted) csm_note_down(op, CSM_NOTE_INPUT, 0, "", &dtype, sizeof dtype);
  }
  append(&op->inputs, handles, count * sizeof *handles);
  return true;
}

static void release_inputs(TFE_Op* op) {
  for (int n = 0; n < csm_input_count(op); n++) csm_release(csm_input(op, n));
  op->inputs.length = 0;
}

void csm_drop_inputs(TFE_Op* op) {
  release_inputs(op);
  csm_forget(op, CSM_NOTE_INPUT);
  csm_forget(op, CSM_NOTE_LIST);
}

void TFE_DeleteOp(TFE_Op* op) {
  if (!csm_is(op, CSM_KIND_OP)) return;
  release_inputs(op);
  discard(&op->notes);
  discard(&op->inputs);
  csm_let_go(op->subject);
  free(op);
}

int TFE_OpGetFlatInputCount(const TFE_Op* op, TF_Status* status) {
  if (!csm_is(op, CSM_KIND_OP)) {
    csm_report(status, TF_INVALID_ARGUMENT, "expected a TFE_Op, but got %s",
               op ? "something else" : "NULL");
    return -1;
  }
  TF_SetStatus(status, TF_OK, "");
  return csm_input_count(op);
}

TFE_TensorHandle* TFE_OpGetFlatInput(const TFE_Op* op, int index, TF_Status* status) {
  const int count = TFE_OpGetFlatInputCount(op, status);
  if (index >= 0 && index < count) return (TFE_TensorHandle*)csm_input(op, index);
  if (count >= 0) csm_report(status, TF_OUT_OF_RANGE, "the op has no input %d", index);
  return NULL;
}

/* Where `type` is, or would go. */
static const char** slot_of(const csm_storage* context, const char* type, bool* is_there) {
  uint32_t hash = 0;
  for (const char* letter = type; *letter; letter++) hash = 31 * hash + (unsigned char)*letter;
  for (int tries = 0; tries < CSM_KNOWN_OP_SLOTS; tries++) {
    const char** slot = (const char**)context->data + (hash + tries) % CSM_KNOWN_OP_SLOTS;
    const char* name = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    *is_there = name && !strcmp(name, type);
    if (!name || *is_there) return slot;
  }
  return NULL;
}

void csm_admit_op(csm_storage* context, const char* type) {
  bool is_there;
  const char** slot = slot_of(context, type, &is_there);
  if (slot && !is_there) __atomic_store_n(slot, type, __ATOMIC_RELEASE);
}

bool csm_knows_op(const csm_storage* context, const char* type) {
  bool is_there;
  return slot_of(context, type, &is_there) && is_there;
}
