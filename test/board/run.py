"""Under scripts/board, runs what qemu-user cannot: the tests and cases marked as needing a real kernel."""
import re
import sys
import time
import unittest

from harness import BUILD, ROOT, Case

MARK = re.compile(r"needs.real.kernel")


class OneCase(Case):
    def __init__(self, source):
        super().__init__()
        self.source = source

    def __str__(self):
        return f"cases/{self.source.name}"

    def runTest(self):
        result = self.execute(ROOT / "test/cases/run", BUILD, self.source, timeout=180)
        self.assertEqual(result.status, 0, result.stdout + result.stderr)


class TimedResult(unittest.TextTestResult):
    def startTest(self, test):
        self.start = time.monotonic()
        super().startTest(test)

    def stopTest(self, test):
        super().stopTest(test)
        print(f" {time.monotonic() - self.start:5.1f} s  {test}", file=sys.stderr)


def marked_files(*patterns):
    """By their text, because an import is slow here."""
    return sorted(path for pattern in patterns for path in (ROOT / "test").glob(pattern)
                  if MARK.search(path.read_text()))


def marked_tests(suite):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from marked_tests(test)
        elif any(hasattr(part, "needs_real_kernel") for part in (test, getattr(test, test._testMethodName))):
            yield test


if __name__ == "__main__":
    modules = [__import__(path.stem) for path in marked_files("e2e/test_*.py", "board/test_*.py")]
    tests = [*marked_tests(map(unittest.defaultTestLoader.loadTestsFromModule, modules)),
             *map(OneCase, marked_files("cases/*.c", "cases/*.cpp"))]
    result = unittest.TextTestRunner(resultclass=TimedResult).run(unittest.TestSuite(tests))
    sys.exit(not result.wasSuccessful())
