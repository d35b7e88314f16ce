"""i686 natively, aarch64 and armhf under qemu-user, and jobs that mix word sizes."""
import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass

from daemon_case import DaemonCase
from harness import BUILD, DDMEM, LIBRARY, ROOT, WORKLOADS

CASES = ROOT / "test/cases"
QUICK = ("-Doptimization=0", "-Ddebug=false")  # the library is optimised even so


@dataclass(frozen=True)
class Architecture:
    name: str
    triplet: str
    multiarch: str
    emulator: str = ""
    flags: tuple = ()
    options: tuple = ()

    @functools.cache
    def folder(self):
        subprocess.run([ROOT / "scripts/cross", self.name, "-Dwerror=true", *self.options], check=True)
        return BUILD / self.name

    def launcher(self, **variables):
        """The words that run one of its programs with these variables."""
        variables["LD_LIBRARY_PATH"] = self.folder() / "sysroot/usr/lib" / self.multiarch
        if not self.emulator:
            return ("env", *(f"{name}={value}" for name, value in variables.items()))
        return (self.emulator, "-L", f"/usr/{self.triplet}",
                *(word for name, value in variables.items() for word in ("-E", f"{name}={value}")))

    def ddmem(self):
        return (*self.launcher(), self.folder() / "ddmem")


I686 = Architecture("i686", "i686-linux-gnu", "i386-linux-gnu")
AARCH64 = Architecture("aarch64", "aarch64-linux-gnu", "aarch64-linux-gnu", "qemu-aarch64", (), QUICK)
ARMHF = Architecture("armhf", "arm-linux-gnueabihf", "arm-linux-gnueabihf", "qemu-arm",
                     ("-funwind-tables",), QUICK)


def case_sources():
    return sorted([*CASES.glob("*.c"), *CASES.glob("*.cpp")])


class ForeignCase(DaemonCase):
    arch = I686

    def build(self, source, *flags, name=None):
        return self.compile(source, *self.arch.flags, *flags, name=name, compiler=f"{self.arch.triplet}-gcc")

    def compilers_on_path(self):
        """A PATH on which cc and c++ are the cross compilers."""
        folder = self.dir / "compilers"
        folder.mkdir(exist_ok=True)
        for name, tool in (("cc", "gcc"), ("c++", "g++")):
            command = " ".join((f"{self.arch.triplet}-{tool}", *self.arch.flags))
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)
        return f"{folder}:{os.environ['PATH']}"

    def record_served(self, *command, flags=(), status=0):
        """Its own daemon and library. Unlike `ddmem COMMAND`, this needs no exec of a foreign program."""
        self.socket = self.new_socket()
        daemon = self.serve(*flags, prefix=self.arch.launcher(), program=self.arch.folder() / "ddmem")
        variables = self.preload(LD_PRELOAD=self.arch.folder() / "libddmem.so")
        result = self.execute(*self.arch.launcher(**variables), *command, timeout=180)
        self.assertEqual(result.status, status, result.stderr)
        self.end(daemon)
        return self.profile


class OnEveryArchitecture:
    def check_awkward_frames(self, *flags):
        profile = self.record_served(self.build("awkward_frames.c", "-O2", *flags))
        link = "(plain|plain_twin|variable|realigned|wide|huge|through_libc .*?compare|signalled .*?handler)"
        whole = 0
        for stack, count in self.stacks(profile, "allocs"):
            if stack[-1] == "step":
                self.assertRegex(" ".join(stack), rf" run (huge )?step( {link} step)*$")
                whole += count
        self.assertEqual(whole, 2 * 3001)

    def test_awkward_frames(self):
        self.check_awkward_frames()

    def test_a_deep_stack_is_cut(self):
        profile = self.record_served(self.build("deep_stack.c"), 5000)
        stacks = {size: stack[1:] for stack, size in self.stacks(profile, "live-bytes")}
        self.assertEqual(stacks[1000][1:], ["recurse"] * 1023 + ["innermost"])
        self.assertEqual(stacks[20][-4:], ["main", "recurse", "recurse", "innermost"])

    def test_totals_pass_four_gibibytes(self):
        (self.dir / "much.c").write_text("""
            #include <stdlib.h>
            int main(void)
            { for (int i = 0; i < 50; i++) { void *volatile p = malloc(100000000); free(p); } }""")
        profile = self.record_served(self.build(self.dir / "much.c"))
        self.assertEqual(self.total(profile, "main", "alloc-bytes"), 5_000_000_000)

    def test_blocks_handed_between_threads_stay_in_order(self):
        profile = self.record_served(self.build(WORKLOADS / "churn.c"), "handoff", 100000)
        report = self.json(profile)
        self.assertTrue(report["coverage"]["complete"])
        self.assertGreaterEqual(report["totals"]["allocs"], 100000)
        self.assertLess(report["totals"]["peak-bytes"], 1 << 20)

    def test_large_blocks_are_exact_under_sampling(self):
        profile = self.record_served(self.build("puppet.c"), "hold", 3, 2000000, "churn", 100000,
                                     flags=("--sample", "64K"))
        self.assertEqual(self.held(profile), 6000000)
        self.assertLess(self.json(profile)["coverage"]["recorded"], 10000)

    def test_leaks_says_that_it_has_no_port(self):
        profile = self.record_served(self.build("word_sizes.c"), flags=("--leaks",))
        self.assertIn("only x86-64 programs can be scanned", " ".join(self.report(profile).split()))

    def test_profiles_open_on_every_architecture(self):
        theirs = self.record_served(self.build("puppet.c"), "hold", 7, 300)
        ours = self.record(self.compile("puppet.c", name="native"), "hold", 7, 300).profile
        for profile in (theirs, ours):
            self.assertEqual(self.held(profile), 2100)
            for form in ("json", "folded", "text"):
                self.assertEqual(self.output(*self.arch.ddmem(), "report", profile, "--format", form),
                                 self.report(profile, "--format", form))

    def test_the_library_exports_no_unwinder_and_needs_only_the_runtime(self):
        dynamic = self.output("readelf", "-W", "--dynamic", "--dyn-syms", self.arch.folder() / "libddmem.so")
        for needed in re.findall(r"NEEDED.*\[(.*)\]", dynamic):
            self.assertRegex(needed, r"^(libc\.so|ld-linux|libgcc_s\.so)")
        self.assertNotRegex(dynamic, r"TEXTREL|\d (_Unwind_|backtrace)")
        self.assertRegex(dynamic, r"\d mmap64\n")


class Emulated(OnEveryArchitecture):
    LEFT_OUT = {
        "exec_empty_environment", "exec_on_small_stack", "spawn_four_ways",  # they exec a foreign program
        "daemon_keeps_heap",  # it outlives the process that the test waits for
        "jump_out_of_new_child",  # a raw clone
        "touched_after_main_thread",  # the emulator's pages
    }

    def test_cases(self):
        for source in case_sources():
            if source.stem not in self.LEFT_OUT:
                with self.subTest(source.stem):
                    self.check_case(source)

    def check_case(self, source):
        def header(key):
            return re.findall(rf"^ \* {key}: (.*)$", source.read_text(), re.M)

        program = self.dir / source.stem
        self.output("bash", "-c", header("build")[0], env={"SRC": source, "OUT": program,
                                                           "PATH": self.compilers_on_path()})
        status = int(header("exit")[0])
        profile = self.record_served(program, status=status if status < 128 else 128 - status)
        for function, metric, value in map(str.split, header("expect")):
            metric, kind = ("live-bytes", "mapped") if metric == "mapped-bytes" else (metric, "heap")
            self.assertEqual(self.total(profile, function, metric, "--kind", kind), int(value),
                             (function, metric))


class Aarch64(Emulated, ForeignCase):
    arch = AARCH64

    def test_signed_return_addresses_without_frame_pointers(self):
        self.check_awkward_frames("-mbranch-protection=standard", "-fomit-frame-pointer")


class Armhf(Emulated, ForeignCase):
    arch = ARMHF
    LEFT_OUT = Emulated.LEFT_OUT | {"realloc_edges"}  # it expects a request for 1 GiB to fail

    def test_arm_code_among_thumb_code(self):
        self.check_awkward_frames("-marm")

    def test_a_function_without_a_table_is_still_named(self):
        profile = self.record_served(self.build("word_sizes.c", "-fno-unwind-tables"))
        self.assertIn((["word_sizes", "hold"], 4000), self.stacks(profile, "live-bytes"))


class I686Natively(OnEveryArchitecture, ForeignCase):
    def test_cases(self):
        needs_failure = CASES / "realloc_edges.c"  # of a request for 1 GiB
        others = [source for source in case_sources() if source != needs_failure]
        for limit, sources in (((), others), (("prlimit", f"--as={1 << 30}"), [needs_failure])):
            result = self.execute(*limit, *I686.launcher(), CASES / "run", I686.folder(), *sources,
                                  timeout=600, env={"PATH": self.compilers_on_path()})
            self.assertEqual(result.status, 0, result.stdout)


class MixedWordSizes(ForeignCase):
    def setUp(self):
        super().setUp()
        I686.folder()
        self.wide = self.compile("word_sizes.c", name="wide")
        self.narrow = self.build("word_sizes.c", "-D_FILE_OFFSET_BITS=64", "-D_TIME_BITS=64", name="narrow")

    def check(self, ddmem, *command, held, problems=()):
        result = self.execute(*ddmem, "-q", "-o", self.profile, "--startup-wait-ms", 60000, *command)
        self.assertEqual((result.status, result.stderr), (0, ""))
        self.assertEqual((self.held(self.profile), list(self.problems(self.profile))), (held, list(problems)))

    def install(self, files):
        for place, source in files.items():
            (self.dir / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, self.dir / place)

    def test_there_and_back_by_every_call(self):
        for ddmem in ((DDMEM,), I686.ddmem()):
            for how in ("exec", "spawn"):
                self.check(ddmem, self.wide, how, self.narrow, how, self.wide, held=20000)
            self.check(ddmem, self.narrow, "system", f"{self.wide} system {self.narrow}", held=16000)

    def test_libraries_in_multiarch_folders(self):
        self.install({"lib/x86_64-linux-gnu/ddmem": DDMEM, "lib/x86_64-linux-gnu/libddmem.so": LIBRARY,
                      "lib/i386-linux-gnu/libddmem.so": I686.folder() / "libddmem.so"})
        self.dir.chmod(0o755)
        self.check(("lib/x86_64-linux-gnu/ddmem",), self.narrow, "exec", self.wide, "exec", self.narrow,
                   held=16000)

    def test_both_libraries_are_copied_from_a_path_that_cannot_be_preloaded(self):
        self.install({"a b/ddmem": DDMEM, "a b/libddmem.so": LIBRARY,
                      "a b/i686/libddmem.so": I686.folder() / "libddmem.so"})
        self.check(("a b/ddmem",), self.wide, "exec", self.narrow, "exec", self.wide, held=20000)

    def test_without_the_other_library_the_program_runs_untouched(self):
        self.install({"alone/ddmem": DDMEM, "alone/libddmem.so": LIBRARY, "alone/i686/libddmem.so": LIBRARY})
        self.check(("alone/ddmem",), self.wide, "spawn", self.narrow, held=8000, problems=["narrow"])
        self.assertIn("another architecture", self.problems(self.profile)["narrow"])

    def test_a_static_program_of_the_other_size_is_called_static(self):
        self.check((DDMEM,), self.wide, "spawn", self.build("word_sizes.c", "-static", name="fixed"),
                   held=8000, problems=["fixed"])
        self.assertIn("static", self.problems(self.profile)["fixed"])
