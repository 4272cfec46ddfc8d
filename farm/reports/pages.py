"""The report as a self-contained HTML page, and as Markdown for a pull request."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from farm.reports import document
from farm.reports.terminal import finding_details, title_of
from farm.reports.text import is_web_address, printable
from farm.wording import several, short_run_name

_PUNCTUATION = re.compile(r"[!#$&*<>@\[\\\]_`|~]|:(?=\S)|(?<=www)\.|^[-+=]")


def _as_markdown(value: object) -> str:
    """Entities, because a backslash does not stop GitHub from making links and mentions."""
    return _PUNCTUATION.sub(lambda found: f"&#{ord(found[0])};", " ".join(printable(value).split()))


def _as_code(value: object) -> str:
    return "`{}`".format(" ".join(printable(value).replace("`", "'").split()))


class _Verbatim(str):
    """Markdown that is already safe."""


def environment_for(template: str) -> Environment:
    """One that escapes text as this kind of template needs."""
    is_html = template.endswith(".html")
    escape = printable if is_html else _as_markdown
    return Environment(
        loader=PackageLoader("farm.reports"),
        autoescape=is_html,
        finalize=lambda value: value if isinstance(value, _Verbatim) else escape(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, report: document.Report) -> str:
    environment = environment_for(template)
    environment.filters |= {
        "title_of": title_of,
        "details": finding_details,
        "several": several,
        "short_run_name": short_run_name,
    }
    environment.filters["code"] = lambda value: _Verbatim(_as_code(value))
    environment.filters["label"] = document.label_of
    environment.filters["link"] = lambda value: _Verbatim(f"<{value}>")
    environment.tests["web_address"] = is_web_address
    return environment.get_template(template).render(
        report=report,
        verdict=report["verdict"]["summary"],
        status=report["verdict"]["exit_status"],
        remarks=[*document.caveats(report), *document.remarks(report)],
    )
