"""The data that the other stages hand on: programs, values, parameters and instructions."""
