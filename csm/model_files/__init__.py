"""Find and read a SavedModel's files and archives. Nothing here revives or runs a model."""
