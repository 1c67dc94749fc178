"""Measuring time and memory, beside a plain reading of the paper."""
