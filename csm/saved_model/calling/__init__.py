"""What a host holds of a model of either kind: signatures, variables, and how long they live."""
