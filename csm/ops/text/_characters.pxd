from libc.stdint cimport uint32_t

cdef enum:
    PAGE_SIZE = 256
    PAGES = 0x1101


cdef class CharacterTable:
    cdef const uint32_t** pages[PAGES]
    cdef object describe
    cdef dict records
    cdef list storage

    cdef const uint32_t* learn(self, int code) except NULL with gil


cdef inline const uint32_t* record_of(CharacterTable table, int code) except NULL nogil:
    cdef unsigned int place = code + 1
    cdef const uint32_t** page = table.pages[place // PAGE_SIZE]
    if page != NULL and page[place % PAGE_SIZE] != NULL:
        return page[place % PAGE_SIZE]
    return table.learn(code)
