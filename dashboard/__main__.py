"""Streamlit's command line, after the slow imports, so that the first visitor does not wait for them."""

import gc

import ml_dtypes  # noqa: F401
from streamlit import net_util
from streamlit.web.cli import main

from cases.conventions import PYTORCH
from dashboard import preloading, site
from farm.history import coverage

# Streamlit would ask outside services for this machine's addresses, and has no option against it.
vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)
for op in coverage.operators():
    coverage.possible_classes(op, PYTORCH)
# A history is many small objects that stay. Searching them for garbage again and again is slow.
gc.freeze()
gc.set_threshold(100_000)
preloading.start(site.open_store)
main(prog_name="streamlit")
