"""What an operator's spec is made of, and how specs are found. The specs themselves are in `cases.ops`."""
