from csm.native.isa cimport Epilogue


cdef struct Finish:
    bint scaled, biased, residual
    float lowest, highest


cdef inline Finish finish_of(given) except *:
    cdef Finish finish
    finish.scaled, finish.biased, finish.residual, finish.lowest, finish.highest = given
    return finish


cdef inline Epilogue epilogue_at(
    const Finish* finish, char** operands, Py_ssize_t channels, Py_ssize_t channel,
    Py_ssize_t offset,
) noexcept nogil:
    """The epilogue for the output element at `offset`, which is in `channel` of `channels`."""
    cdef Epilogue epilogue = Epilogue(NULL, NULL, NULL, finish.lowest, finish.highest)
    if finish.scaled:
        epilogue.scale = <float*>operands[3] + channel
    if finish.biased:
        epilogue.bias = <float*>operands[3] + channels * finish.scaled + channel
    if finish.residual:
        epilogue.residual = <float*>operands[4] + offset
    return epilogue
