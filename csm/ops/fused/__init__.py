"""Ops that graph optimisers make of several others. Each is written with `composing`."""
