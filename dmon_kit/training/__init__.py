"""One training loop, and what each kind of model hands to it."""
