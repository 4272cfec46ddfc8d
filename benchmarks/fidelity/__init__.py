"""The cycle model against cann-bench's measurements of a real 910B2, which are not part of this project."""
