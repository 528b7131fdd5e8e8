"""Tables as a call's inputs and results, a block of rows at a time.

Python's own parsers define what a text file means. With `csm[tables]`, Arrow reads the blocks of a
large one: it gives the same rows, or declines and leaves the block, with its errors, to them.
"""
