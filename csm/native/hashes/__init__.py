"""The hashes and checksums of TensorFlow's formats."""
