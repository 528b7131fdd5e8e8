from csm.native.core.isa cimport CSM_ADD, CSM_ADD_RESIDUAL, CSM_MULTIPLY, Epilogue


cdef struct EpilogueSteps:
    Epilogue epilogue  # without its pointers
    bint has_residual


cdef inline EpilogueSteps steps_of(given) except *:
    codes = {"add": CSM_ADD, "multiply": CSM_MULTIPLY, "residual": CSM_ADD_RESIDUAL}
    cdef unsigned steps = 0
    for step in reversed(given.steps):
        steps = steps << 2 | codes[step]
    return EpilogueSteps(
        Epilogue(steps, NULL, given.term_step, NULL, given.lowest, given.highest),
        "residual" in given.steps,
    )


cdef inline Epilogue epilogue_at(
    const EpilogueSteps* steps, char** operands, Py_ssize_t channel, Py_ssize_t offset
) noexcept nogil:
    """The epilogue for the output element at `offset`, which is in `channel`."""
    cdef Epilogue epilogue = steps.epilogue
    epilogue.terms = <float*>operands[3] + channel
    if steps.has_residual:
        epilogue.residual = <float*>operands[4] + offset
    return epilogue
