# cython: cdivision=True
"""A chain of elementwise and row functions, run block by block in one pass over memory."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free

from csm.native.core.isa cimport Map, find_map
from csm.native.core.kernel cimport Kernel, count_tasks, divide_up, round_up
from csm.native.kernels.walk cimport Cursor, Walk, copy_run, left_in_row, next_row, seek, walk_of

from csm.native.kernels.stages import Apply


cdef enum:
    MAX_STAGES = 192
    # Elements in a block: a dozen intermediates of this size fit the first-level cache.
    BLOCK = 512
    SHORT_ROW = 7

cdef Map spread = find_map("spread_float32")
cdef frozenset COSTLY = frozenset([
    f"{name}_{dtype}"
    for dtype in ("float32", "float64")
    for name in (
        "exp", "log", "tanh", "sigmoid", "softplus", "elu", "erf", "erfc", "rsqrt", "sqrt", "gelu",
        "gelu_by_tanh", "silu", "softmax", "sin", "cos", "angle", "expm1", "log1p", "inverse_erf",
    )
])


cdef class Chain(Kernel):
    """Computes `stages` over `rows` rows of `length` elements; the last stage is the output.

    Stages are the `Load` and `Apply` of `stages.py`. `output` is where the result goes.
    """

    def __cinit__(self, *, list stages not None, output, rows, length, threads):
        assert 0 < len(stages) <= MAX_STAGES
        self.stage_count, self.rows, self.length = len(stages), rows, length
        self.stages = <Stage*>PyMem_Calloc(self.stage_count, sizeof(Stage))
        if self.stages == NULL:
            raise MemoryError
        self.output = walk_of(output.shape, output.strides, output.itemsize)
        self.output_per_row, self.output_is_dense = output.per_row, output.strides == (1,)
        cdef Stage* stage
        cdef Py_ssize_t index, source, functions = 0, widest = 0
        cdef double cycles = 0.25  # roughly, per element
        for index in range(self.stage_count):
            stage = &self.stages[index]
            if type(stages[index]) is Apply:
                applied, functions = stages[index], functions + 1
                stage.function, stage.per_row = find_map(applied.function), applied.per_row
                for source in range(3):
                    stage.sources[source] = applied.sources[source % len(applied.sources)]
                widest = max(widest, <Py_ssize_t>applied.itemsize)
                cycles += 2 if applied.function in COSTLY else 0.2
            else:
                load = stages[index]
                stage.walk = walk_of(load.shape, load.strides, load.itemsize)
                stage.sources[0], stage.per_row = load.operand, load.per_row
                widest = max(widest, stage.walk.itemsize)
                cycles += 0.25 if load.strides[-1] in (0, 1) else 1
        self.block_rows = min(self._fitting_rows(), self.rows)
        self.blocks = divide_up(self.rows, self.block_rows)
        for index in range(self.stage_count):
            stage = &self.stages[index]
            if stage.function == NULL and (period := _period(&stage.walk)):
                width = 1 if stage.per_row else self.length
                stage.uniform = self.block_rows * width % period == 0
        self.flops = <double>self.rows * self.length * functions
        self.tasks = count_tasks(cycles * self.rows * self.length, self.blocks, threads)
        self._share_scratch(widest)

    def __dealloc__(self):
        PyMem_Free(self.stages)

    cdef Py_ssize_t _fitting_rows(self):
        if self.length > 1:
            return max(2 * BLOCK // self.length, 1)
        # A block that lies within one row of an operand reads it in place, and one that is a whole
        # number of rows may find the same values there each time.
        cdef Py_ssize_t index, row = 0
        cdef Walk* walk
        for index in range(self.stage_count + 1):
            walk = &self.stages[index].walk if index < self.stage_count else &self.output
            if walk.rank > 1:
                row = walk.shape[walk.rank - 1]
        if not 0 < row <= 2 * BLOCK:
            return BLOCK
        return row if row >= BLOCK // 4 else BLOCK // row * row

    cdef _share_scratch(self, Py_ssize_t widest):
        """Give each stage a block of scratch, reusing those that no later stage reads."""
        cdef Py_ssize_t size = round_up(self.block_rows * self.length * widest, 64)
        cdef Py_ssize_t index, source
        cdef Py_ssize_t[MAX_STAGES] last_use
        cdef Stage* stage
        for index in range(self.stage_count):
            if self.stages[index].function != NULL:
                for source in self.stages[index].sources:
                    last_use[source] = index
        free = []
        for index in range(self.stage_count):
            stage = &self.stages[index]
            if free and not stage.uniform:
                stage.scratch_offset = free.pop()
            else:
                stage.scratch_offset = self.scratch_bytes
                self.scratch_bytes += size
            if stage.function != NULL:
                for source in stage.sources:
                    if last_use[source] == index and not self.stages[source].uniform:
                        free.append(self.stages[source].scratch_offset)
                        last_use[source] = -1

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t first = 0, end = self.rows
        if self.tasks > 1:
            first = self.blocks * task // self.tasks * self.block_rows
            end = min(self.blocks * (task + 1) // self.tasks * self.block_rows, end)
        self.run_rows(operands, first, end, scratch)
        return True

    cdef void run_rows(
        self, char** operands, Py_ssize_t first, Py_ssize_t end, char* scratch
    ) noexcept nogil:
        cdef const char* results[MAX_STAGES]
        cdef Py_ssize_t row = first
        while row < end:
            self._run_block(
                operands, scratch, results, row, min(self.block_rows, end - row), row == first
            )
            row += self.block_rows

    cdef void _run_block(
        self, char** operands, char* scratch, const char** results, Py_ssize_t row, Py_ssize_t rows,
        bint is_first,
    ) noexcept nogil:
        cdef Py_ssize_t index, width
        cdef Py_ssize_t out_width = 1 if self.output_per_row else self.length
        cdef const void* sources[3]
        cdef const Stage* stage
        cdef char* target
        for index in range(self.stage_count):
            stage = &self.stages[index]
            width = 1 if stage.per_row else self.length
            target = scratch + stage.scratch_offset
            if self.output_is_dense and index == self.stage_count - 1 and not stage.uniform:
                target = operands[0] + row * out_width * self.output.itemsize
            if stage.function != NULL:
                sources[0] = results[stage.sources[0]]
                sources[1] = results[stage.sources[1]]
                sources[2] = results[stage.sources[2]]
                stage.function(target, sources, rows * width, self.length)
                results[index] = target
            elif is_first or not stage.uniform:
                results[index] = _load(
                    &stage.walk, operands[stage.sources[0]], row * width, rows * width, target
                )
        cdef const char* result = results[self.stage_count - 1]
        _store(&self.output, operands[0], row * out_width, rows * out_width, result)


cdef Py_ssize_t _period(const Walk* walk) noexcept:
    """After how many elements a broadcast tensor repeats itself, or 0 if it does not."""
    cdef Py_ssize_t axis, period = walk.strides[0] == 0
    for axis in range(1, walk.rank):
        period *= walk.shape[axis]
    return period


cdef inline const char* _load(
    const Walk* walk, char* base, Py_ssize_t start, Py_ssize_t count, char* scratch
) noexcept nogil:
    """Where those elements lie side by side: in place if they do so there, or else in `scratch`."""
    cdef Cursor cursor
    seek(walk, &cursor, start)
    if count == 1 or _is_one_run(walk, &cursor, count):
        return base + cursor.offset
    _transfer(walk, &cursor, base, scratch, count, True)
    return scratch


cdef inline void _store(
    const Walk* walk, char* base, Py_ssize_t start, Py_ssize_t count, const char* block
) noexcept nogil:
    cdef Cursor cursor
    seek(walk, &cursor, start)
    if base + cursor.offset != block or not _is_one_run(walk, &cursor, count):
        _transfer(walk, &cursor, base, <char*>block, count, False)


cdef inline bint _is_one_run(const Walk* walk, const Cursor* at, Py_ssize_t count) noexcept nogil:
    return walk.strides[walk.rank - 1] == walk.itemsize and count <= left_in_row(walk, at)


cdef void _transfer(
    const Walk* walk, Cursor* cursor, char* base, char* block, Py_ssize_t count, bint to_block
) noexcept nogil:
    """Copy between a tensor's next `count` elements and a block in which they lie side by side."""
    cdef Py_ssize_t last = walk.rank - 1, size = walk.itemsize, run, rows, column
    cdef Py_ssize_t length = walk.shape[last], step = walk.strides[last]
    while count:
        run = min(count, left_in_row(walk, cursor))
        if run == length <= SHORT_ROW and last > 0:
            # Down the columns of as many short rows as there are.
            rows = min(count // length, walk.shape[last - 1] - cursor.at[last - 1])
            for column in range(length):
                _copy(
                    base + cursor.offset + column * step, walk.strides[last - 1],
                    block + column * size, length * size, rows, size, to_block,
                )
            run = rows * length
            cursor.at[last - 1] += rows - 1
            cursor.offset += (rows - 1) * walk.strides[last - 1]
        else:
            _copy(base + cursor.offset, step, block, size, run, size, to_block)
        block, count = block + run * size, count - run
        next_row(walk, cursor)


cdef inline void _copy(
    char* tensor, Py_ssize_t step, char* block, Py_ssize_t block_step, Py_ssize_t count,
    Py_ssize_t size, bint to_block,
) noexcept nogil:
    if not to_block:
        copy_run(tensor, step, block, block_step, count, size)
    elif step == 0 and size == block_step == 4:
        spread(block, <const void**>&tensor, 1, count)
    else:
        copy_run(block, block_step, tensor, step, count, size)
