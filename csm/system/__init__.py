"""What differs between Linux and macOS: these modules for Python, and the headers for C."""
