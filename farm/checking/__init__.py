"""Runs every check that a case allows. It knows no store."""
