"""A TF2 model's tree of objects, with its functions and its state."""
