"""Write a loaded model, with its current state, as a SavedModel."""
