"""Running experiments once, keeping their records, and comparing them."""
