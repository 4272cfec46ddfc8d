"""A run's report: one JSON document, and its forms for a terminal, for CI and for a spreadsheet."""
