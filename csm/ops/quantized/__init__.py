"""Arithmetic on quantised tensors, to the same bits as TensorFlow."""
