"""What `check` found, as text."""

from ctxtap.analysis.ci_limits import CheckResult
from ctxtap.text import plural
from ctxtap.views.text.layout import and_more, wrapped

# One broken limit often fails every request, and a CI log needs no more of the same.
_MOST_FAILURES = 40


def check_lines(result: CheckResult) -> list[str]:
    """Return each failure, and then the verdict."""
    lines = []
    for failure in result.failures[:_MOST_FAILURES]:
        flag = f"--{failure.check} {failure.code}" if failure.code else f"--{failure.check}"
        lines += wrapped(failure.message, f"FAIL {failure.capture} {flag}: ", "  ")
    lines += and_more(len(result.failures), _MOST_FAILURES)
    verdict = "Passed" if result.passed else plural(len(result.failures), "failure")
    requests = plural(result.captures, "request")
    largest = f"the largest of {result.tokens:,} tokens ({result.largest})"
    return [*lines, f"{verdict}: {requests}, {largest}.", *result.notes]
