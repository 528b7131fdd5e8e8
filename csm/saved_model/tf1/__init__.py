"""A MetaGraph's top-level graph, which is all that a TF1 model has."""
