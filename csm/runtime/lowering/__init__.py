"""From a program, and the shapes of its inputs, to instructions."""
