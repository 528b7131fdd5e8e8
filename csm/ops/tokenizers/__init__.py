"""The ops of tensorflow-text."""
