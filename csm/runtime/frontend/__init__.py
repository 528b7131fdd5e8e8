"""From a graph to a `Program`: checked, inlined, pruned and in order."""
