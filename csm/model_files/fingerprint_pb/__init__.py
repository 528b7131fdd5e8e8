"""A model's fingerprint.pb: TensorFlow's five hashes, and how they are stored."""
