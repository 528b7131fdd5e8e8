"""Ops from tensorflow-text and ydf-tf, compared in an environment of their own."""
