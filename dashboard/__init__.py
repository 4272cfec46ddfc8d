"""Streamlit pages over the queries of `farm`."""
