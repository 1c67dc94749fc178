"""The kit's version, which the package and every record name."""

__version__ = "0.3.0"
