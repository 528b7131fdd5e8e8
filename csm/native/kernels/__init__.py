"""Kernels, which cut work of a fixed size into tasks for the microkernels."""
