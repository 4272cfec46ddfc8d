"""Suites: finding their files, and reading our own format. ops-nn's are read by `cases.opsnn_files`."""
