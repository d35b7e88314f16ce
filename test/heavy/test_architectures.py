"""Profiles that travel between architectures, and jobs that mix word sizes."""
import shutil

from daemon_case import DaemonCase
from harness import BUILD, DDMEM, LIBRARY, PROGRAMS, ROOT, Case

FOREIGN = ("i686", "aarch64", "armhf")
I686 = BUILD / "i686"
I686_DDMEM = ("env", f"LD_LIBRARY_PATH={I686}/sysroot/usr/lib/i386-linux-gnu", I686 / "ddmem")


class Profiles(Case):
    def shell(self, architecture, script):
        system = (ROOT / "scripts/emulate", architecture) if architecture else ()
        return self.output(*system, "sh", "-ec", script, timeout=300,
                           env={"ddmem": BUILD / architecture / "ddmem", "source": PROGRAMS / "puppet.c"})

    def test_each_opens_alike_everywhere(self):
        for architecture in ("", *FOREIGN):
            self.shell(architecture, f"gcc -g -pthread $source -o puppet; "
                                     f"$ddmem -o from-{architecture}.ddmem ./puppet hold 7 300")
            self.assertEqual(self.total(self.dir / f"from-{architecture}.ddmem", "hold", "live-bytes"), 2100)
        reports = "for p in *.ddmem; do for f in json text; do $ddmem report $p --format $f; done; done"
        at_home = self.shell("", reports)
        for architecture in FOREIGN:
            self.assertEqual(self.shell(architecture, reports), at_home, architecture)


class MixedWordSizes(DaemonCase):
    def setUp(self):
        super().setUp()
        self.wide = self.compile("word_sizes.c", name="wide")
        self.narrow = self.build("word_sizes.c", "-D_FILE_OFFSET_BITS=64", "-D_TIME_BITS=64", name="narrow")

    def build(self, source, *flags, name):
        return self.compile(source, *flags, name=name, compiler="i686-linux-gnu-gcc")

    def check(self, ddmem, *command, held, problems=()):
        result = self.execute(*ddmem, "-q", "-o", self.profile, "--startup-wait-ms", 60000, *command)
        self.assertEqual((result.status, result.stderr), (0, ""))
        self.assertEqual((self.held(self.profile), list(self.problems(self.profile))), (held, list(problems)))

    def install(self, files):
        for place, source in files.items():
            (self.dir / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, self.dir / place)

    def test_there_and_back_by_every_call(self):
        for ddmem in ((DDMEM,), I686_DDMEM):
            for how in ("exec", "spawn"):
                self.check(ddmem, self.wide, how, self.narrow, how, self.wide, held=20000)
            self.check(ddmem, self.narrow, "system", f"{self.wide} system {self.narrow}", held=16000)

    def test_either_daemon_scans_either_word_size_for_leaks(self):
        wide = self.compile("leaky.c", "-O2", "-Wl,-z,now", name="leaky64")
        narrow = self.build("leaky.c", "-O2", "-Wl,-z,now", name="leaky32")
        job = "; ".join(f"{each} {scene}" for each in (wide, narrow) for scene in ("threads", "interior"))
        lost = [size for word in (8, 4) for size in (300 + 40 + 5, 100 + 63 * 16 - word)]
        for ddmem in ((DDMEM,), I686_DDMEM):
            self.output(*ddmem, "-q", "--leaks", "-o", self.profile, "sh", "-c", job)
            self.assertEqual([each["totals"]["lost-bytes"] for each in self.json(self.profile)["processes"]
                              if each["name"].startswith("leaky")], lost)

    def test_libraries_in_multiarch_folders(self):
        self.install({"lib/x86_64-linux-gnu/ddmem": DDMEM, "lib/x86_64-linux-gnu/libddmem.so": LIBRARY,
                      "lib/i386-linux-gnu/libddmem.so": I686 / "libddmem.so"})
        self.dir.chmod(0o755)
        self.check(("lib/x86_64-linux-gnu/ddmem",), self.narrow, "exec", self.wide, "exec", self.narrow,
                   held=16000)

    def test_both_libraries_are_copied_from_a_path_that_cannot_be_preloaded(self):
        self.install({"a b/ddmem": DDMEM, "a b/libddmem.so": LIBRARY,
                      "a b/i686/libddmem.so": I686 / "libddmem.so"})
        self.check(("a b/ddmem",), self.wide, "exec", self.narrow, "exec", self.wide, held=20000)

    def test_without_the_other_library_the_program_runs_untouched(self):
        self.install({"alone/ddmem": DDMEM, "alone/libddmem.so": LIBRARY, "alone/i686/libddmem.so": LIBRARY})
        self.check(("alone/ddmem",), self.wide, "spawn", self.narrow, held=8000, problems=["narrow"])
        self.assertIn("another architecture", self.problems(self.profile)["narrow"])

    def test_a_static_program_of_the_other_size_is_called_static(self):
        self.check((DDMEM,), self.wide, "spawn", self.build("word_sizes.c", "-static", name="fixed"),
                   held=8000, problems=["fixed"])
        self.assertIn("static", self.problems(self.profile)["fixed"])
