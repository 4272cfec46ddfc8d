"""The words for what becomes of a case, which suites use in waivers and excuses."""

# From the mildest to the worst.
FAILING = ("imprecise", "wrong", "hazard", "error", "crash", "timeout")
UNCHECKED = ("unsupported", "skipped")
FINDING_KINDS = (*FAILING, "slower", "flaky", "unsupported")
