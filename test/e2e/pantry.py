"""Recordings of test/programs/pantry.c, whose numbers are known, for the tests of each format."""
import os
import shutil

from harness import PROGRAMS, Case

PEAK = 1000 * 100 + 7000 + 3_000_000
LIVE = 1000 * 100 + 7000
ALLOCS = 1000 + 1 + 1 + 500
ALLOCATED = PEAK + 500 * 10

LABEL_FUNCTION = b"write_label_with_a_name_that_is_long_enough_to_be_replaced_by_anything"
HOSTILE = b"</script><img src=x>\"';|`#\n\x1b[31m\xff"
PRINTABLE = "</script><img src=x>\"';|`# ?[31m?"


class PantryCase(Case):
    def record_one(self, scale=1):
        return self.record(self.compile("pantry.c", "-O0"), scale)

    def record_job(self):
        """The programs `small` (scale 1), `large` (3) and `small` (2), in turn."""
        shutil.copy(self.compile("pantry.c", "-O0", name="small"), self.dir / "large")
        return self.record("sh", "-c", "./small 1; ./large 3; ./small 2; true")

    def record_hostile(self):
        """HOSTILE is in a function's name, an argument, a line of source, and the paths of both files."""
        folder = self.dir / os.fsdecode(HOSTILE)
        name = os.fsdecode(HOSTILE.replace(b"/", b""))
        folder.mkdir(parents=True)
        source = folder / f"{name}.c"
        source.write_bytes((PROGRAMS / "pantry.c").read_bytes().replace(b"a jar",
                                                                        HOSTILE.replace(b"\n", b"\t")))
        built = self.compile(source, "-O0", name="built").read_bytes()
        self.assertIn(LABEL_FUNCTION, built)
        program = folder / name
        program.write_bytes(built.replace(LABEL_FUNCTION, (b"f" + HOSTILE).ljust(len(LABEL_FUNCTION), b"\0")))
        program.chmod(0o755)
        return self.record("sh", "-c", '"$0" 1 "$1"; true', program, os.fsdecode(HOSTILE))

    def export(self, profile, name, *flags):
        self.report(profile, "-o", name, *flags)
        return self.dir / name
