"""Reads pprof files with Go's own tool."""
import re

from pantry import PantryCase


class PprofCase(PantryCase):
    def pprof(self, *arguments):
        result = self.execute("go", "tool", "pprof", *arguments, env={"PPROF_TMPDIR": self.dir}, timeout=600)
        self.assertEqual(result.status, 0, result.stderr)
        return result.stdout

    def top(self, path, sample_type, *flags):
        """The total that `-top` states, and each function's own value."""
        shown = self.pprof("-top", "-nodefraction=0", f"-sample_index={sample_type}",
                           *(["-unit=B"] if sample_type.endswith("space") else []), *flags, path)
        rows = re.findall(r"^ *(\d+)B? +\S+% +\S+% +\d+B? +\S+% +(.*)$", shown, re.M)
        return int(re.search(r" of (\d+)B? total", shown)[1]), {name: int(own) for own, name in rows}

    def sums(self, path):
        """The total of each sample type."""
        shown = self.pprof("-raw", path)
        names = [word.split("/")[0] for word in re.search(r"^Samples:\n(.*)$", shown, re.M)[1].split()]
        rows = [row.split() for row in re.findall(r"^((?: +\d+){4,}): ", shown, re.M)]
        return {name: sum(int(row[index]) for row in rows) for index, name in enumerate(names)}
