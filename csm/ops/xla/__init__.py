"""The general ops of XLA, which StableHLO modules and older jax2tf are written in.

Those named `Xla...` are TensorFlow's. Those named `Hlo...` are StableHLO ops that TensorFlow has no
op for, and only the translation of a module makes them.
"""
