"""The report for CI: a test suite for each operator, in which each finding is a failed test."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from farm.reports.document import Report, shortfall, to_fix
from farm.reports.terminal import finding_details
from farm.reports.text import printable

_TALLIES = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(report: Report) -> bytes:
    root = Element("testsuites", name=printable(f"npu-farm run {report['run']}"))
    suites: dict[str, Element] = {}

    def test(op: str, name: str, outcome: str = "", message: str = "", text: str = "") -> None:
        if op not in suites:
            suites[op] = SubElement(root, "testsuite", name=printable(op))
        case = SubElement(suites[op], "testcase", classname=printable(op), name=printable(name))
        if outcome:
            SubElement(case, outcome, message=printable(message)).text = printable(text) or None

    if why := shortfall(report):
        test("farm", "the run gives a verdict", "error", why)
    for op, counts in report["operators"].items():
        if "pass" in counts:
            test(op, "passing cases")
            SubElement(suites[op], "system-out").text = f"{counts['pass']} cases passed"
    failing = {finding["id"] for finding in to_fix(report)}
    for finding in report["findings"] + report["waived"]:
        outcome = "failure" if finding["id"] in failing else "" if finding["change"] == "fixed" else "skipped"
        label = (
            "waived" if "waiver" in finding else " ".join(filter(None, [finding["change"], finding["kind"]]))
        )
        details = "\n".join(f"{name}: {text}" for name, text in finding_details(finding))
        test(
            finding["op"],
            finding["id"],
            outcome,
            f"{label}, {finding['cases']} cases: {finding['summary']}",
            details,
        )
    for one in report["unchecked"]:
        test(one["op"], f"{one['status']}: {one['reason']}", "skipped", f"{one['cases']} cases")
    for element in (root, *suites.values()):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _TALLIES.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document
