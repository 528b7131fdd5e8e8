"""Sparse matrices in compressed rows, which a graph holds as variants."""
