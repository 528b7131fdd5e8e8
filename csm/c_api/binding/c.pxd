# distutils: include_dirs = include csm/c_api/shim
# distutils: extra_compile_args = -fvisibility=hidden
# distutils: depends = csm/c_api/shim/* include/csm.h include/tensorflow/core/platform/ctstring.h
"""libcsm's plain C. Each module compiles it in, hidden, so no TensorFlow can take its place."""

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t


cdef extern from "entry.h" nogil:
    """
    #include "op.c"
    #include "status.c"
    #include "tensor.c"
    """
    const char* CSM_CPU
    enum: CSM_ALIGNMENT, CSM_KNOWN_OP_SLOTS
    enum: TF_OK
    enum: TF_STRING, TF_RESOURCE, TF_VARIANT
    ctypedef enum csm_kind:
        CSM_KIND_TENSOR, CSM_KIND_HANDLE, CSM_KIND_OP, CSM_KIND_OBJECT
    ctypedef enum csm_topic:
        CSM_NOTE_TYPE, CSM_NOTE_INPUT, CSM_NOTE_LIST, CSM_NOTE_ATTR, CSM_NOTE_DEVICE
        CSM_NOTE_FAILURE
    ctypedef void (*TF_PayloadVisitor)(const char*, const char*, void*) noexcept nogil
    ctypedef void (*CSM_Deallocator)(void*, size_t, void*) noexcept nogil

    ctypedef struct TF_Status
    ctypedef struct TFE_TensorHandle
    ctypedef struct TF_TString:
        pass
    ctypedef struct TF_Buffer:
        const void* data
        size_t length
    ctypedef struct TF_Output:
        void* oper
        int index
    ctypedef struct csm_storage:
        long owners
        void* data
        size_t length
        CSM_Deallocator deallocator
        void* argument
    ctypedef struct csm_object:
        csm_kind kind
        void* object
        csm_storage* anchor
    ctypedef struct csm_bytes:
        char* data
        size_t length
    ctypedef struct csm_note:
        uint16_t topic, form
        uint32_t name_length
        uint64_t length
    ctypedef struct TFE_Op:
        csm_storage* subject
        csm_bytes notes
    ctypedef struct TF_Tensor:
        csm_kind kind
        unsigned dtype
        int rank
        int64_t* dims
        csm_storage* storage
    ctypedef struct csm_function:
        const char* prototype
        void* binding

    bint csm_is(const void*, csm_kind)
    bint csm_is_whole(const TF_Tensor*)
    bint csm_fill_buffer(TF_Buffer*, const void*, size_t)
    TF_Tensor* csm_allocate(int, const int64_t*, int, size_t, bint)
    TF_Tensor* csm_share(const TF_Tensor*, csm_kind)
    TF_Tensor* csm_retain(TF_Tensor*)
    void csm_release(TF_Tensor*)
    bint csm_assign(TF_Tensor*, const TF_Tensor*, int, const int64_t*, int)
    void csm_let_go(csm_storage*)

    TFE_Op* csm_new_op(csm_storage*, const char*)
    bint csm_note_down(TFE_Op*, csm_topic, char, const char*, const void*, size_t)
    void csm_forget(TFE_Op*, csm_topic)
    bint csm_add_inputs(TFE_Op*, TF_Tensor**, int, bint)
    void csm_drop_inputs(TFE_Op*)
    int csm_input_count(const TFE_Op*)
    TF_Tensor* csm_input(const TFE_Op*, int)
    void csm_admit_op(csm_storage*, const char*)
    void TFE_DeleteOp(TFE_Op*)
    TFE_TensorHandle* TFE_OpGetFlatInput(const TFE_Op*, int, TF_Status*)

    const char* TF_Version()
    TF_Status* TF_NewStatus()
    void TF_DeleteStatus(TF_Status*)
    void TF_SetStatus(TF_Status*, int, const char*)
    void TF_SetStatusFromIOError(TF_Status*, int, const char*)
    void TF_SetPayload(TF_Status*, const char*, const char*)
    void TF_ForEachPayload(const TF_Status*, TF_PayloadVisitor, void*)
    int TF_GetCode(const TF_Status*)
    const char* TF_Message(const TF_Status*)
    TF_Buffer* TF_NewBuffer()
    void TF_DeleteBuffer(TF_Buffer*)
    size_t TF_DataTypeSize(int)
    TF_Tensor* TF_AllocateTensor(int, const int64_t*, int, size_t)
    TF_Tensor* TF_NewTensor(int, const int64_t*, int, void*, size_t, CSM_Deallocator, void*)
    int64_t TF_Dim(const TF_Tensor*, int)
    int64_t csm_count(const int64_t*, int)
    bint TF_TensorIsAligned(const TF_Tensor*)
    void TF_SetShape(TF_Tensor*, const int64_t*, int)
    void TF_TensorBitcastFrom(const TF_Tensor*, int, TF_Tensor*, const int64_t*, int, TF_Status*)
    TF_Tensor* TF_TensorMaybeMove(TF_Tensor*)
    int64_t TFE_TensorHandleDim(TFE_TensorHandle*, int, TF_Status*)
    void TF_StringDealloc(TF_TString*)
    void TF_StringCopy(TF_TString*, const char*, size_t)
    void TF_StringAssignView(TF_TString*, const char*, size_t)
    const char* TF_StringGetDataPointer(const TF_TString*)
    size_t TF_StringGetSize(const TF_TString*)
    size_t TF_StringGetCapacity(const TF_TString*)
    int TF_StringGetType(const TF_TString*)
