"""Between C and Python: handles, declarations, and the conversion of arguments."""
