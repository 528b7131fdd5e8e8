# Used from Cython only: see marshalling.pxd.
