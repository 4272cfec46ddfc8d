"""The script that Streamlit runs for every view."""

import streamlit as st

from farm.errors import StoreError
from farm.queries import operators
from farm.store.database import Store


def show(store: Store) -> None:
    runs = {f"{v.library} {v.title}, run {run.id}": run for run, v in operators.finished(store)}
    if runs:
        st.dataframe(operators.by_operator(store, runs[st.selectbox("Version", runs)]), hide_index=True)
    else:
        st.text("No run has finished yet. Submit a suite, or run the demo:")
        st.code("farm submit smoke\nfarm demo", language="bash")


st.set_page_config(page_title="npu-farm", layout="wide")
st.title("npu-farm")
try:
    show(st.cache_resource(Store.open)())
except StoreError as error:
    st.text(str(error))
