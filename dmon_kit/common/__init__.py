"""What every other room needs. None of it imports torch."""
