"""What DMON is compared with: other encoders, and the floors that any model must beat."""
