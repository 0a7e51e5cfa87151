"""Runs modules of CPython's test suite, and prints each test's outcome.   python_outcomes.py MODULE..."""
import importlib
import os
import random
import sys
import unittest
from collections.abc import Iterator
from typing import TextIO


def leaves(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from leaves(test)
        else:
            yield test


def run_module(name: str, report: TextIO) -> None:
    random.seed(1)
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(f"test.test_{name}"))
    outcomes = {test.id(): "passed" for test in leaves(suite)}
    result = unittest.TextTestRunner().run(suite)
    for outcome, tests in [("skipped", result.skipped), ("failed", result.failures + result.errors)]:
        outcomes.update({getattr(test, "test_case", test).id(): outcome for test, _ in tests})
    report.writelines(f"{outcome} {test}\n" for test, outcome in sorted(outcomes.items()))


def main() -> None:
    support = importlib.import_module("test.support")
    vars(support).update(use_resources=[], verbose=0)  # no network, and nothing that takes minutes
    with os.fdopen(os.dup(1), "w") as report:
        os.dup2(2, 1)  # tests print too
        for name in sys.argv[1:]:
            run_module(name, report)


if __name__ == "__main__":
    main()
