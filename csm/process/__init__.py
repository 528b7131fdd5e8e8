"""Living in the host's process: limits on time and memory, signals, `fork` and the collector."""
