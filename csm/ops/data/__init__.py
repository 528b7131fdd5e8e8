"""tf.data within a function. Every pipeline runs in order, on the thread of the call."""
