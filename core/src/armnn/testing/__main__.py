"""The command. Exit status: 0 if the backend conforms, 1 if not, 2 if it cannot be checked."""

import argparse
import faulthandler
import json
import sys
from collections import Counter
from collections.abc import Sequence

from armnn.errors import ArmnnError
from armnn.testing import Verdict, check_backend


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m armnn.testing", description="Check that a backend keeps armnn's contracts."
    )
    parser.add_argument("backend", help="the name of an installed backend")
    parser.add_argument("--only", default="", metavar="TEXT", help="the checks named with TEXT")
    parser.add_argument("--options", type=_json, metavar="JSON", help="its backend_options")
    given = parser.parse_args(arguments)
    counts: Counter[Verdict] = Counter()
    failures = []
    try:
        for outcome in check_backend(given.backend, only=given.only, options=given.options):
            counts[outcome.verdict] += 1
            detail = f": {outcome.detail}" if outcome.detail else ""
            print(f"{outcome.verdict:<9}{outcome.check}{detail}", flush=True)
            if outcome.verdict is Verdict.FAILED:
                failures.append(f"{outcome.check}{detail}".splitlines()[0])
    except ArmnnError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if failures:  # By now they are hundreds of lines up.
        print("\nWhat failed:", *failures, sep="\n  ")
    shown = (each for each in Verdict if counts[each] or each is not Verdict.BLOCKED)
    print(f"{given.backend}: {', '.join(f'{counts[each]} {each}' for each in shown)}")
    return 1 if counts[Verdict.FAILED] or counts[Verdict.BLOCKED] else 0


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        advice = f"""write JSON in single quotes, as in '{{"name": "value"}}'; got {text}"""
        raise argparse.ArgumentTypeError(advice) from None


if __name__ == "__main__":
    faulthandler.enable()  # A kernel that crashes the process still shows where.
    sys.exit(main())
