"""Copy csm, its dependencies and this Python into one folder that needs only the C library."""
