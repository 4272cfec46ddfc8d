"""A run's verdict as a chat message, in the form that Slack's incoming webhooks and their imitators take."""

from html import escape
from typing import NotRequired, TypedDict
from urllib.parse import urlencode

from farm.compare.gate import Answer
from farm.reports.document import FindingEntry, Report, fixed_in, label_of
from farm.reports.text import printable
from farm.secrets import redact
from farm.store.tables import Run
from farm.wording import clipped, several

FINDINGS_SHOWN = 5
_TEXT_SHOWN = 300
_SIGNS = {Answer.PASS: "✅", Answer.FAIL: "❌", Answer.UNKNOWN: "⚠️"}


class Message(TypedDict):
    text: str
    # For receivers that are programs.
    exit_status: int
    run: NotRequired[int]
    url: NotRequired[str]


def _quoted(text: object) -> str:
    """As one line of code, in which nothing can become markup, a link or a mention."""
    line = clipped(" ".join(printable(redact(str(text))).split()), _TEXT_SHOWN)
    return "`{}`".format(escape(line, quote=False).replace("`", "'").replace("@", "@\N{ZERO WIDTH SPACE}"))


def _about(finding: FindingEntry, page: str) -> str:
    owner = f", owner {_quoted(finding['owner'])}" if "owner" in finding else ""
    said = f"{label_of(finding)}, {several(finding['cases'], 'case')}{owner}"
    return f"• {_quoted(finding['id'])} {said}: {_quoted(finding['summary'])}\n   {page}"


def message_about(report: Report, run: Run, dashboard_url: str) -> Message:
    def page(name: str, **parameters: object) -> str:
        return f"{dashboard_url.rstrip('/')}/{name}?{urlencode(parameters)}"

    verdict, library = report["verdict"], report["library"]["name"]
    blocking = [one for one in report["findings"] if one["id"] in verdict["blocking"]]
    lines = [
        f"{_SIGNS[Answer(verdict['exit_status'])]} npu-farm run {run.id}: {_quoted(verdict['headline'])}",
        *(
            _about(one, page("findings", lib=library, version=run.version_id, id=one["id"]))
            for one in blocking[:FINDINGS_SHOWN]
        ),
    ]
    if len(blocking) > FINDINGS_SHOWN:
        lines.append(f"• and {len(blocking) - FINDINGS_SHOWN:,} more")
    if fixed := fixed_in(report):
        lines.append(f"Fixed: {several(len(fixed), 'finding')}.")
    url = page("runs", run=run.id)
    lines.append(f"The report: {url} or `farm report {run.id}`")
    return Message(text="\n".join(lines), exit_status=verdict["exit_status"], run=run.id, url=url)


def message_about_error(library: str, error: Exception) -> Message:
    """For a command that ended before it had a report, as when the library does not install."""
    sign = _SIGNS[Answer.UNKNOWN]
    text = f"{sign} npu-farm could not test {_quoted(library)}, so there is no verdict: {_quoted(error)}"
    return Message(text=text, exit_status=Answer.UNKNOWN.value)
