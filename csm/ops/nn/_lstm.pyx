# distutils: extra_compile_args = -ftree-vectorize
# cython: cdivision=True
"""The fused LSTM ops in float32. Each thread takes some of the batch through all the steps."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from csm.native.core.float_mode cimport FLUSH_DENORMALS, FloatMode, restore_floats, standard_floats
from csm.native.core.isa cimport (
    CSM_ADD_RESIDUAL, Epilogue, Map, ProductJob, find_map, microkernels,
)
from csm.native.core.kernel cimport divide_up, round_up
from csm.ops.sharing cimport share

import numpy as np

cnp.import_array()

cdef enum:
    # The input's part of the sums is worked out for this many rows and steps together.
    ROWS_AT_ONCE = 48
    LARGEST_GROUP = 12
    CYCLES_PER_STRETCH = 50_000_000

cdef enum:  # the outputs
    INPUT, CELL, FORGET, OUTPUT, CANDIDATE, SQUASHED, HIDDEN, OUTPUTS

cdef Map sigmoid = find_map("sigmoid_float32"), tanh = find_map("tanh_float32")


cdef struct Job:
    Py_ssize_t batch, width, size, group, first_step, end_step
    const float* x
    const float* first_cell
    const float* first_hidden
    const float* weights
    Py_ssize_t row_step, column_step  # of the weights, where a column is a panel's first
    const float* bias
    const float* peepholes[3]  # or NULL
    Py_ssize_t forget_column, candidate_column
    float forget_bias, clip
    float* history[OUTPUTS]


def run(
    context, x, cell, hidden, weights, bias, peepholes, str order, float forget_bias, float clip,
    Py_ssize_t steps,
):
    """The seven outputs at each step of `x`, which are zero after the first `steps`."""
    cdef Job job
    cdef Py_ssize_t index, length
    length, job.batch, job.width = x.shape
    job.size = len(bias) // 4
    state, stacked = (job.batch, job.size), (job.width + job.size, 4 * job.size)
    if not (
        cell.shape == hidden.shape == state and weights.shape == stacked and job.width and cell.size
        and bias.shape == stacked[1:] and all([each.shape == state[1:] for each in peepholes])
        and 0 <= steps <= length
    ):
        return None
    context.reserve((OUTPUTS, length, *state), np.float32)
    held = [np.ascontiguousarray(each, np.float32) for each in (x, cell, hidden, bias, *peepholes)]
    job.x, job.first_cell, job.first_hidden = _data(held[0]), _data(held[1]), _data(held[2])
    job.bias = _data(held[3])
    for index in range(3):
        job.peepholes[index] = _data(held[4 + index]) if peepholes else NULL
    panels = _lay_out(&job, np.ascontiguousarray(weights, np.float32), steps)
    job.weights, job.forget_bias, job.clip = _data(panels), forget_bias, clip
    job.forget_column, job.candidate_column = [order.index(gate) * job.size for gate in "fc"]
    outputs = [np.empty((length, *state), np.float32) for _ in range(OUTPUTS)]
    for index, output in enumerate(outputs):
        job.history[index], output[steps:] = _data(output), 0
    # Groups depend on the batch alone, since a lone row is summed in another order.
    job.group = divide_up(job.batch, round_up(divide_up(job.batch, LARGEST_GROUP), 2))
    cdef double cycles = job.batch * job.size * ((job.width + job.size) / 4.0 + 10)
    cdef Py_ssize_t stretch = <Py_ssize_t>max(CYCLES_PER_STRETCH / cycles, 1)
    scratch_bytes = ROWS_AT_ONCE * (4 * job.size * sizeof(float) + sizeof(float*))
    for index in range(divide_up(steps, stretch)):
        context.poll()
        job.first_step, job.end_step = index * stretch, min((index + 1) * stretch, steps)
        cost = cycles * (job.end_step - job.first_step)
        share(context, _run_groups, &job, divide_up(job.batch, job.group), cost, scratch_bytes)
    return outputs


cdef inline float* _data(cnp.ndarray array) noexcept:
    return <float*>array.data


cdef cnp.ndarray _lay_out(Job* job, cnp.ndarray weights, Py_ssize_t steps):
    """In panels, unless they are read just once and can be as they lie."""
    cdef Py_ssize_t row, column, depth = weights.shape[0], columns = weights.shape[1]
    cdef Py_ssize_t width = microkernels().panel_width
    if steps == 1 and columns % microkernels().lanes == 0:
        job.row_step, job.column_step = columns, 1
        return weights
    storage = np.zeros(depth * round_up(columns, width) + 16, np.float32)
    cdef cnp.ndarray panels = storage[-<size_t>_data(storage) % 64 // 4 :]
    job.row_step, job.column_step = width, depth
    for row in range(depth):
        for column in range(0, columns, width):
            memcpy(
                _data(panels) + column * depth + row * width,
                _data(weights) + row * columns + column,
                min(width, columns - column) * sizeof(float),
            )
    return panels


cdef bint _run_groups(
    const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    cdef Py_ssize_t group, step, rows
    cdef FloatMode mode = standard_floats(FLUSH_DENORMALS)
    for group in range(first, end):
        rows, step = min(job.group, job.batch - group * job.group), job.first_step
        while step < job.end_step:
            step = _run_some_steps(job, group * job.group, rows, step, scratch)
    restore_floats(mode)
    return True


cdef Py_ssize_t _run_some_steps(
    const Job* job, Py_ssize_t top, Py_ssize_t rows, Py_ssize_t first, char* scratch
) noexcept nogil:
    """Gives the next step."""
    cdef Py_ssize_t row, step, end = min(first + ROWS_AT_ONCE // rows, job.end_step)
    cdef Py_ssize_t columns = 4 * job.size, start
    cdef const float** inputs = <const float**>scratch
    cdef float* sums = <float*>(inputs + ROWS_AT_ONCE)
    cdef const float* cell
    cdef const float* hidden
    for row in range((end - first) * rows):
        inputs[row] = job.x + ((first + row // rows) * job.batch + top + row % rows) * job.width
        memcpy(sums + row * columns, job.bias, columns * sizeof(float))
    _add_product(job, sums, (end - first) * rows, inputs, NULL)
    for step in range(first, end):
        start = (step * job.batch + top) * job.size
        cell, hidden = job.first_cell + top * job.size, job.first_hidden + top * job.size
        if step:
            cell = job.history[CELL] + start - job.batch * job.size
            hidden = job.history[HIDDEN] + start - job.batch * job.size
        _add_product(job, sums, rows, NULL, hidden)
        for row in range(rows):
            _open_gates(job, sums + row * columns, cell + row * job.size, start + row * job.size)
        sums += rows * columns
    return end


cdef void _add_product(
    const Job* job, float* sums, Py_ssize_t rows, const float** inputs, const float* hidden
) noexcept nogil:
    """Of either the rows of `inputs` or those at `hidden`, by their part of the weights."""
    cdef Py_ssize_t panel, column, columns = 4 * job.size, width = microkernels().panel_width
    cdef Epilogue adding = Epilogue(CSM_ADD_RESIDUAL, NULL, 0, NULL, -INFINITY, INFINITY)
    cdef ProductJob product
    memset(&product, 0, sizeof(product))
    product.rows, product.taps, product.epilogue = rows, 1, &adding
    product.left, product.table = hidden, inputs
    product.depth = job.size if hidden else job.width
    product.left_stride = job.size if hidden else 1
    product.panel_stride, product.out_stride = job.row_step, columns
    for panel in range(divide_up(columns, width)):
        column = panel * width
        product.width, product.out = min(width, columns - column), sums + column
        product.panel = job.weights + column * job.column_step
        product.panel += job.width * job.row_step if hidden else 0
        adding.residual = product.out
        microkernels().multiply(&product)


cdef void _open_gates(
    const Job* job, float* sums, const float* old_cell, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t n, size = job.size
    cdef float* out[OUTPUTS]
    cdef float* forget = sums + job.forget_column
    cdef float* output = sums + 3 * size
    cdef float cell, forget_bias = job.forget_bias, clip = job.clip if job.clip > 0 else INFINITY
    for n in range(OUTPUTS):
        out[n] = job.history[n] + start
    if job.peepholes[0]:
        _add_terms(sums, old_cell, job.peepholes[0], size)
        _add_terms(forget, old_cell, job.peepholes[1], size)
    for n in range(size):
        forget[n] += forget_bias
    _map(sigmoid, out[INPUT], sums, size)
    _map(sigmoid, out[FORGET], forget, size)
    _map(tanh, out[CANDIDATE], sums + job.candidate_column, size)
    for n in range(size):
        cell = out[INPUT][n] * out[CANDIDATE][n] + out[FORGET][n] * old_cell[n]
        cell = clip if cell > clip else cell
        out[CELL][n] = -clip if cell < -clip else cell
    if job.peepholes[2]:
        _add_terms(output, out[CELL], job.peepholes[2], size)
    _map(sigmoid, out[OUTPUT], output, size)
    _map(tanh, out[SQUASHED], out[CELL], size)
    for n in range(size):
        out[HIDDEN][n] = out[OUTPUT][n] * out[SQUASHED][n]


cdef inline void _add_terms(
    float* sums, const float* x, const float* y, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t n
    for n in range(size):
        sums[n] += x[n] * y[n]


cdef inline void _map(Map function, float* out, const float* x, Py_ssize_t size) noexcept nogil:
    cdef const void* operands[3]
    operands[0] = operands[1] = operands[2] = x
    function(out, operands, size, 1)
