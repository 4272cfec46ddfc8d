"""Runs: libraries, hosts, the store, findings, reports and the command line."""
