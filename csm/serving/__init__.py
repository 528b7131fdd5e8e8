"""`csm serve`: TensorFlow Serving's REST and gRPC APIs. It needs the extra `csm[serve]`.

All state belongs to one event loop. Threads only load models and run calls.
"""
