"""What becomes of cases and runs."""
