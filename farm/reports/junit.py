"""The report for CI: a test suite for each operator, in which each finding is a failed test."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from farm.compare.gate import Answer
from farm.reports.document import Report, caveats, label_of
from farm.reports.terminal import finding_details
from farm.reports.text import printable
from farm.results.statuses import Change, Status

_TALLIES = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(report: Report) -> bytes:
    root = Element("testsuites", name=printable(f"npu-farm run {report['run']}"))
    suites: dict[str, Element] = {}

    def test(op: str, name: str, outcome: str = "", message: str = "", text: str = "") -> None:
        if op not in suites:
            suites[op] = SubElement(root, "testsuite", name=printable(op))
        case = SubElement(suites[op], "testcase", classname=printable(op), name=printable(name))
        if outcome:
            # GitLab shows only the text, and others only the message.
            SubElement(case, outcome, message=printable(message)).text = printable(
                f"{message}\n{text}".strip()
            )

    verdict = report["verdict"]
    if verdict["exit_status"] == Answer.UNKNOWN:
        test("farm", "the run gives a verdict", "error", verdict["summary"], "\n".join(caveats(report)))
    for op, counts in report["operators"].items():
        if Status.PASS in counts:
            test(op, "passing cases")
            SubElement(suites[op], "system-out").text = f"{counts[Status.PASS]} cases passed"
    failing = set(verdict["blocking"])
    for finding in report["findings"] + report["waived"]:
        outcome = (
            "failure" if finding["id"] in failing else "" if finding["change"] == Change.FIXED else "skipped"
        )
        details = "\n".join(f"{name}: {text}" for name, text in finding_details(finding))
        test(
            finding["op"],
            finding["id"],
            outcome,
            f"{label_of(finding)}, {finding['cases']} cases: {finding['summary']}",
            details,
        )
    for what in verdict["not_compared"] if report["baseline"] else ():
        test("farm", f"not compared: {what}", "skipped")
    for one in report["unchecked"]:
        test(one["op"], f"{one['status']}: {one['reason']}", "skipped", f"{one['cases']} cases")
    for element in (root, *suites.values()):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _TALLIES.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document
