"""What every kernel stands on: the thread pool, the CPU and its floating-point mode."""
