# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Read the nodes of a forest, which are untrusted, into the layout of `nodes.pxd`.

Each record is its length in four bytes and then a message. A tree is its root, the tree for when
the root's condition fails, and the tree for when it holds. Memory stays in step with the records.
"""

cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from csm.ops.forests.nodes cimport (
    ALL_BITS, BOOLEAN, CATEGORY, IN_BITMAP, IN_LIST, IS_MISSING, NO_BITS, NUMBER, OBLIQUE, SET,
    TESTED, Node, Term, Test, sortable,
)
from csm.proto.fields cimport (
    Numbers, advance, as_double, as_float, count_of, field_in, last_field_in, numbers_in,
)
from csm.proto.wire cimport DELIMITED, FIXED32, FIXED64, VARINT, Cursor, Item, fixed32, remaining

import numpy as np

from csm.errors import data_loss, unimplemented
from csm.ops.forests.parts import NODE, Output, Trees

cdef enum:  # the fields of a node
    CLASSIFIER = 1
    REGRESSOR = 2
    SPLIT = 3
    UPLIFT = 5
    ANOMALY = 6

cdef enum:  # the fields of a condition, of which it has one
    MISSING = 1
    AT_LEAST = 2
    TRUE = 3
    LISTED = 4
    MAPPED = 5
    BIN_AT_LEAST = 6
    PROJECTED = 7

cdef enum:
    # A list of categories that needs a longer bitmap than this is searched instead.
    MOST_WORDS_FOR_A_LIST = 128
    NODES_PER_POLL = 1 << 16

cdef struct Vacancy:  # a node that is yet to be read
    uint32_t node, depth
    bint is_below_oblique


def read_trees(
    list shards, int64_t count, list features, output, Py_ssize_t span, bint imputes, context
):
    """`count` trees, whose leaves each hold `span` numbers of the kind that `output` names.

    A missing value goes where each condition says or, if one `imputes`, where its stand-in would.
    """
    cdef Py_ssize_t records = sum([_count_records(shard) for shard in shards])
    if not 0 <= count <= records <= INT32_MAX:
        raise data_loss(f"there are {records} nodes, for {count} trees")
    if span > 1 and (records + count) // 2 * span > sum(map(len, shards)):
        raise data_loss(f"the leaves are too short to hold {span} classes")
    context.reserve((records, sizeof(Node) + sizeof(Vacancy) + 8 * span), np.uint8)
    reader = _Reader(records, count, features, output, span, imputes)
    for shard in shards:
        reader.read(shard, context)
    return reader.finish()


cdef Py_ssize_t _count_records(const uint8_t[::1] shard) except -1:
    cdef Cursor record, rest = Cursor(&shard[0], &shard[0] + len(shard))
    cdef Py_ssize_t count = 0
    while _take_record(&rest, &record):
        count += 1
    return count


cdef inline bint _take_record(Cursor* rest, Cursor* record) except -1:
    if rest.at == rest.end:
        return False
    if remaining(rest) < 4 or fixed32(rest.at) > remaining(rest) - 4:
        raise data_loss("the last node is cut short")
    record[0] = Cursor(rest.at + 4, rest.at + 4 + fixed32(rest.at))
    rest.at = record.end
    return True


@cython.final
cdef class _Feature:
    cdef int number, kind, position, categories
    cdef double stand_in
    cdef list boundaries

    def __init__(self, number, feature):
        self.number, self.kind, self.position = number, feature.kind, feature.position
        self.categories, self.boundaries = feature.categories, feature.boundaries
        self.stand_in = feature.stand_in


@cython.final
cdef class _Reader:
    cdef dict features  # by column
    cdef object output
    cdef Node[::1] nodes
    cdef Vacancy[::1] vacancies
    cdef uint32_t[::1] words
    cdef int[::1] roots, depths, first_leaves, leaf_depths
    cdef double[:, ::1] outputs
    cdef Py_ssize_t node_count, vacancy_count, word_count, tree_count, leaf_count, term_count
    cdef bint imputes, has_tests, is_below_oblique
    cdef set disputed

    def __init__(self, records, trees, features, output, span, imputes):
        self.features = {x.column: _Feature(number, x) for number, x in enumerate(features)}
        self.output, self.imputes, self.disputed = output, imputes, set()
        self.nodes = np.empty(records, NODE)
        self.vacancies = np.empty(records, "u4, u4, i4")
        self.words = np.zeros(1024, np.uint32)
        self.words[ALL_BITS], self.word_count = UINT32_MAX, 2
        self.roots, self.depths, self.first_leaves = np.zeros((3, trees), np.intc)
        # A whole tree has one more leaf than it has splits.
        self.leaf_depths = np.empty((records + trees) // 2, np.intc)
        self.outputs = np.zeros((len(self.leaf_depths), span))

    cdef read(self, const uint8_t[::1] shard, context):
        cdef Cursor record, rest = Cursor(&shard[0], &shard[0] + len(shard))
        cdef Py_ssize_t count = 0
        while _take_record(&rest, &record):
            if self.vacancy_count == 0:
                if self.tree_count == len(self.roots):
                    return  # YDF too leaves what follows the last tree
                self.roots[self.tree_count] = self.add_vacancies(1, Vacancy(0, 0, False))
                self.first_leaves[self.tree_count] = self.leaf_count
                self.tree_count += 1
            self.vacancy_count -= 1
            self.read_node(record, self.vacancies[self.vacancy_count])
            count += 1
            if count % NODES_PER_POLL == 0:
                context.poll()
                context.reserve((2 * len(self.words),), np.uint32)

    cdef finish(self):
        if self.vacancy_count or self.tree_count < len(self.roots):
            raise _too_few_nodes()
        return Trees(
            nodes=np.asarray(self.nodes),
            words=np.array(self.words[: self.word_count]),
            roots=np.asarray(self.roots),
            depths=np.asarray(self.depths),
            first_leaves=np.asarray(self.first_leaves),
            leaf_depths=np.asarray(self.leaf_depths[: self.leaf_count]),
            outputs=np.asarray(self.outputs)[: self.leaf_count],
            has_tests=self.has_tests,
            terms=self.term_count,
            disputed=self.disputed,
        )

    cdef Py_ssize_t add_vacancies(self, int count, Vacancy vacancy) except -1:
        """Gives the first of the new nodes, which is the next to be read."""
        cdef Py_ssize_t index, first = self.node_count
        if first + count > len(self.nodes):
            raise _too_few_nodes()
        for index in range(count):
            vacancy.node = first + count - 1 - index
            self.vacancies[self.vacancy_count + index] = vacancy
        self.node_count += count
        self.vacancy_count += count
        return first

    cdef Py_ssize_t add_words(self, Py_ssize_t count) except -1:
        """Gives the first of the new words, which are zeros. The old ones may move."""
        cdef Py_ssize_t first = self.word_count
        self.word_count += count
        if self.word_count > INT32_MAX:
            raise unimplemented("the conditions take more than 8 GiB")
        if self.word_count >= len(self.words):
            self.words = np.pad(self.words, (0, self.word_count))
        return first

    cdef int read_node(self, Cursor record, Vacancy place) except -1:
        cdef Item split = field_in(record, SPLIT, DELIMITED)
        cdef Node* node = &self.nodes[place.node]
        if split.number:
            self.is_below_oblique = place.is_below_oblique
            self.read_split(split.payload, node)
            node.child = self.add_vacancies(2, Vacancy(0, place.depth + 1, self.is_below_oblique))
            return 0
        if self.leaf_count == len(self.leaf_depths):
            raise _too_few_nodes()
        self.read_output(record, &self.outputs[self.leaf_count, 0])
        self.leaf_depths[self.leaf_count] = place.depth
        self.depths[self.tree_count - 1] = max(self.depths[self.tree_count - 1], <int>place.depth)
        self.leaf_count += 1
        node[0] = Node(0, NO_BITS, self.leaf_count, place.node)
        return 0

    cdef int read_output(self, Cursor record, double* out) except -1:
        cdef Numbers effects
        if self.output is _VALUE:
            out[0] = as_float(field_in(_required(record, REGRESSOR), 1, FIXED32).integer)
        elif self.output is _VOTE:
            out[0] = <int32_t>field_in(_required(record, CLASSIFIER), 1, VARINT).integer
        elif self.output is _SHARES:
            _read_shares(_required(_required(record, CLASSIFIER), 2), out, self.outputs.shape[1])
        elif self.output is _EXAMPLES:
            out[0] = <int64_t>field_in(_required(record, ANOMALY), 1, VARINT).integer
        else:
            effects = numbers_in(_required(record, UPLIFT), 4, FIXED32)
            if not advance(&effects):
                raise data_loss("a leaf has no treatment effect")
            out[0] = as_float(effects.bits)
        return 0

    cdef int read_split(self, Cursor split, Node* node) except -1:
        cdef bint if_missing = field_in(split, 1, VARINT).integer != 0
        cdef Item condition = last_field_in(field_in(split, 3, DELIMITED).payload)
        if condition.number == PROJECTED:
            return self.read_oblique(condition.payload, if_missing, node)
        cdef _Feature feature = self.feature_in(field_in(split, 2, VARINT).integer)
        cdef bint is_number = feature.kind in (NUMBER, BOOLEAN)
        cdef int32_t rank
        if condition.number == MISSING:
            if is_number:
                node.slot, node.mask, node.threshold = 2 * feature.number + 1, ALL_BITS, UINT32_MAX
            elif feature.kind == CATEGORY:
                self.add_list(numbers_in(Cursor(NULL, NULL), 1, VARINT), feature, True, node)
            else:
                self.add_test(node, Test(IS_MISSING, feature.number, 0, True, 0), 0)
        elif condition.number == AT_LEAST and feature.kind == NUMBER:
            threshold = as_float(field_in(condition.payload, 1, FIXED32).integer)
            self.compare(node, feature, threshold, if_missing)
        elif condition.number == BIN_AT_LEAST and feature.kind == NUMBER:
            rank = <int32_t>field_in(condition.payload, 1, VARINT).integer
            if not 0 < rank <= len(feature.boundaries):
                raise data_loss(f"a condition names bin {rank} of {len(feature.boundaries) + 1}")
            self.compare(node, feature, feature.boundaries[rank - 1], if_missing)
        elif condition.number == TRUE and feature.kind == BOOLEAN:
            self.compare(node, feature, 0.5, if_missing)
        elif condition.number == LISTED and not is_number:
            self.read_list(condition.payload, feature, if_missing, node)
        elif condition.number == MAPPED and not is_number:
            self.read_bitmap(condition.payload, feature, if_missing, node)
        elif condition.number > PROJECTED:
            raise unimplemented(f"conditions of kind {condition.number} are not supported")
        else:
            raise data_loss(f"a condition of kind {condition.number} does not suit its feature")
        return 0

    cdef _Feature feature_in(self, uint64_t column):
        feature = self.features.get(<int32_t>column)
        if feature is None:
            raise data_loss(f"a condition reads column {<int32_t>column}, which is not an input")
        return feature

    cdef bint if_missing(self, _Feature feature, bint stated, bint imputed) except -1:
        if feature.kind == SET:
            return stated
        if stated != imputed and not self.is_below_oblique:
            self.disputed.add(feature.kind)
        return imputed if self.imputes else stated

    cdef compare(self, Node* node, _Feature feature, float threshold, bint stated):
        cdef bint imputed = <float>feature.stand_in >= threshold
        node.slot = 2 * feature.number + self.if_missing(feature, stated, imputed)
        node.mask = ALL_BITS
        node.threshold = UINT32_MAX if isnan(threshold) else sortable(threshold)

    cdef uint32_t* add_test(self, Node* node, Test test, Py_ssize_t words) except NULL:
        """Gives the words that follow it."""
        node.slot, node.mask = TESTED, self.add_words(sizeof(Test) // 4 + words)
        self.has_tests = True
        memcpy(&self.words[node.mask], &test, sizeof(Test))
        return &self.words[node.mask + sizeof(Test) // 4]

    cdef uint32_t* add_bitmap(self, Node* node, _Feature feature, bint if_missing) except NULL:
        cdef int length = feature.categories // 32 + 1
        cdef uint32_t* bitmap
        if feature.kind == SET:
            bitmap = self.add_test(node, Test(IN_BITMAP, feature.number, length, 0, 0), length)
        else:
            node.slot, node.mask, node.threshold = 2 * feature.number, self.add_words(length), 1
            bitmap = &self.words[node.mask]
        bitmap[0] = if_missing
        return bitmap

    cdef read_bitmap(self, Cursor condition, _Feature feature, bint stated, Node* node):
        cdef Cursor stored = field_in(condition, 1, DELIMITED).payload
        if 8 * remaining(&stored) < <uint64_t>feature.categories:
            raise data_loss(f"a bitmap is too short for {feature.categories} categories")
        cdef size_t commonest = <size_t>feature.stand_in
        cdef bint imputed = stored.at[commonest // 8] >> commonest % 8 & 1
        cdef uint32_t* bitmap = self.add_bitmap(
            node, feature, self.if_missing(feature, stated, imputed)
        )
        cdef Py_ssize_t index, last = feature.categories // 32
        cdef uint64_t bits
        for index in range((<Py_ssize_t>feature.categories + 7) // 8):
            bits = <uint64_t>stored.at[index] << (index % 4 * 8 + 1)
            bitmap[index // 4] |= <uint32_t>bits
            if index // 4 < last:
                bitmap[index // 4 + 1] |= bits >> 32

    cdef read_list(self, Cursor condition, _Feature feature, bint stated, Node* node):
        cdef Numbers listed = numbers_in(condition, 1, VARINT), rest = listed
        cdef bint imputed = False
        while advance(&rest):
            imputed |= rest.bits == <uint64_t>feature.stand_in
        self.add_list(listed, feature, self.if_missing(feature, stated, imputed), node)

    cdef add_list(self, Numbers listed, _Feature feature, bint if_missing, Node* node):
        cdef bint as_bitmap = feature.categories < 32 * MOST_WORDS_FOR_A_LIST
        cdef Py_ssize_t length, count = if_missing
        cdef uint32_t bit
        cdef uint32_t* words
        if as_bitmap:
            words = self.add_bitmap(node, feature, if_missing)
        else:
            length = count + count_of(listed)
            words = self.add_test(node, Test(IN_LIST, feature.number, length, 0, 0), length)
        while advance(&listed):
            if listed.bits >= <uint64_t>feature.categories:
                raise data_loss(f"a condition names category {listed.bits} of {feature.categories}")
            bit = listed.bits + 1
            if as_bitmap:
                words[bit // 32] |= <uint32_t>1 << bit % 32
            elif count and words[count - 1] > bit:
                raise data_loss("a condition's categories are out of order")
            else:
                words[count] = bit
                count += 1

    cdef int read_oblique(self, Cursor stored, bint if_missing, Node* node) except -1:
        cdef Numbers columns = numbers_in(stored, 1, VARINT)
        cdef Numbers weights = numbers_in(stored, 2, FIXED32)
        cdef Numbers stand_ins = numbers_in(stored, 4, FIXED32)
        cdef Py_ssize_t length = count_of(columns)
        if count_of(weights) != length or count_of(stand_ins) not in (0, length):
            raise data_loss("the lists of an oblique condition differ in length")
        cdef float threshold = as_float(field_in(stored, 3, FIXED32).integer)
        cdef Test test = Test(OBLIQUE, 0, length, if_missing, threshold)
        cdef Term* term = <Term*>self.add_test(node, test, length * (sizeof(Term) // 4))
        while advance(&columns) and advance(&weights):
            feature = self.feature_in(columns.bits)
            if feature.kind != NUMBER:
                raise data_loss("an oblique condition reads a feature that is not a number")
            term[0] = Term(feature.position, as_float(weights.bits), feature.stand_in)
            if not self.imputes:
                term.if_missing = as_float(stand_ins.bits) if advance(&stand_ins) else NAN
            term += 1
        self.term_count += length
        self.is_below_oblique = True
        return 0


cdef object _VALUE = Output.VALUE, _VOTE = Output.VOTE, _SHARES = Output.SHARES
cdef object _EXAMPLES = Output.EXAMPLES


cdef _too_few_nodes():
    return data_loss("the nodes end before the last tree does")


cdef _read_shares(Cursor distribution, double* out, Py_ssize_t classes):
    cdef Numbers counts = numbers_in(distribution, 1, FIXED64)
    cdef double total = as_double(field_in(distribution, 2, FIXED64).integer)
    cdef Py_ssize_t index
    if count_of(counts) != classes + 1:
        raise data_loss(f"a leaf counts {count_of(counts) - 1} classes, not {classes}")
    advance(&counts)  # of labels outside the vocabulary
    for index in range(classes):
        advance(&counts)
        out[index] = as_double(counts.bits) / total


cdef Cursor _required(Cursor message, uint64_t number) except *:
    cdef Item item = field_in(message, number, DELIMITED)
    if not item.number:
        raise data_loss("a leaf lacks the kind of output that the model's task needs")
    return item.payload
