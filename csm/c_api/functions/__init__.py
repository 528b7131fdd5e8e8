"""The functions of the headers, under their own names."""
