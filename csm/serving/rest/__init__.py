"""The REST API: an ASGI application, the JSON that it reads and writes, and its HTTP server."""
