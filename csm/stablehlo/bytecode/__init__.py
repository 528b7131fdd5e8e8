"""MLIR bytecode in the VHLO dialect. Work and memory are in proportion to its size."""
