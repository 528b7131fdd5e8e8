# distutils: sources = csm/native/micro/*.c
# distutils: depends = csm/native/micro/*.h
# distutils: extra_compile_args = -ftree-vectorize -fno-math-errno -ffp-contract=fast -fwrapv
"""Choose, once, the microkernels for the CPU at hand. `CSM_ISA` names another of its variants."""

import os

from csm.errors import invalid, listing


cdef extern from "micro/microkernels.h":
    const Microkernels* csm_avx512()
    const Microkernels* csm_avx2()
    const Microkernels* csm_neon()
    const Microkernels* csm_portable()


cdef const Microkernels* _chosen = NULL
cdef dict _map_numbers = {}


cdef list _choose(str wanted):
    global _chosen
    cdef const Microkernels* fastest_first[4]
    cdef const Microkernels* variant
    fastest_first[:] = [csm_avx512(), csm_avx2(), csm_neon(), csm_portable()]
    names = []
    for variant in fastest_first:
        if variant != NULL:
            name = variant.name.decode()
            names += [f"{name}-dot", name] if variant.integers.has_dot_products() else [name]
            if _chosen == NULL and (not wanted or wanted in names):
                _chosen = variant
    if _chosen == NULL:
        raise invalid(f"CSM_ISA is {wanted!r}, but this CPU runs only {listing(names)}")
    while _chosen.maps[len(_map_numbers)].name != NULL:
        _map_numbers[_chosen.maps[len(_map_numbers)].name.decode()] = len(_map_numbers)
    return names


AVAILABLE = tuple(_choose(os.environ.get("CSM_ISA", "")))
CHOSEN = os.environ.get("CSM_ISA") or AVAILABLE[0]
HAS_DOT_PRODUCTS = CHOSEN.endswith("-dot")
LANES = _chosen.lanes
MAPS = frozenset(_map_numbers)


cdef const Microkernels* microkernels() noexcept nogil:
    return _chosen


cdef Map find_map(str name) except NULL:
    return _chosen.maps[<Py_ssize_t>_map_numbers[name]].function
