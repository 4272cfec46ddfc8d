"""Streamlit's command line, after the slow imports, so that the first visitor does not wait for them."""

import gc

from streamlit.web.cli import main

import dashboard.site  # noqa: F401
from farm.queries import coverage

for op in coverage.operators():
    coverage.possible_classes(op)
# Streamlit collects garbage after every view. What is loaded by now need not be searched each time.
gc.freeze()
main(prog_name="streamlit")
