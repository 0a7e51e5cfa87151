"""Runs one module of CPython's test suite, and writes each test's outcome to a file.

python_outcomes.py MODULE FILE"""
import importlib
import os
import random
import sys
import tempfile
import unittest


def leaves(suite):
    for test in suite:
        yield from leaves(test) if isinstance(test, unittest.TestSuite) else [test]


def main(name, path):
    from test import support  # here, as it remembers the current folder

    support.use_resources = []  # no network, and nothing that takes minutes
    support.verbose = 0
    random.seed(1)
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(f"test.test_{name}"))
    outcomes = {test.id(): "passed" for test in leaves(suite)}
    result = unittest.TextTestRunner().run(suite)
    for outcome, tests in [("skipped", result.skipped), ("failed", result.failures + result.errors)]:
        outcomes.update({getattr(test, "test_case", test).id(): outcome for test, _ in tests})
    with open(path, "w") as file:
        file.writelines(f"{name} {outcome} {test}\n" for test, outcome in outcomes.items())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*sys.argv[1:])
