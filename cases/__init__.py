"""What is right: operator specs, references, error bounds, generators and suites."""
