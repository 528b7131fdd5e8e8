"""Ops that decode records: tf.Example, other messages, CSV and raw bytes."""
