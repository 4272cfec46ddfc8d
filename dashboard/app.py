"""The script that Streamlit runs for every view."""

from dashboard.site import serve

serve()
