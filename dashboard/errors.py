"""What a page shows in its own place when it cannot be drawn."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from cases import SuiteError
from dashboard.markup import notice, remark, tag
from farm.errors import LoadError, StoreError, UsageError


class NothingYetError(Exception):
    """The store has no run."""


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except NothingYetError:
        notice(
            "quiet",
            "No runs yet.",
            "Test a library on this machine, queue a suite, or fill the farm with a demo:",
        )
        st.code("farm run smoke\nfarm submit nightly --lib path/to/your/library\nfarm demo", language="bash")
        remark("Under compose, put ", tag("code", "docker compose exec farm"), " in front of each.")
    except StoreError as error:
        notice("bad", "The database does not answer.", str(error))
        st.button("Try again")
    except (UsageError, SuiteError, LoadError) as error:
        notice("bad", str(error))
