"""One training loop for every neural model, and its checkpoints."""
