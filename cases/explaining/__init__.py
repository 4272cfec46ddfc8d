"""From failing cases to the smallest of them, and to the condition that they share."""
