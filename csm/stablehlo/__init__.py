"""StableHLO modules: reading their bytecode, and translating them into graphs."""
