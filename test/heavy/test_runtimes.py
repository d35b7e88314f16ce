"""Node, Java and Rust."""
from pathlib import Path

from harness import PROGRAMS, Case
from symbol_tools import RecordedCase

LARGE = 48 << 20


class Runtimes(Case):
    def run_runtime(self, *command):
        result = self.record(*command, timeout=180)
        Path(f"/tmp/perf-{int(result.stdout)}.map").unlink(missing_ok=True)
        return result

    def stack_of_large_block(self, result):
        sites = self.json(result, "--kind", "heap")["callsites"]
        return next(site["stack"] for site in sites if site["totals"]["alloc-bytes"] >= LARGE)

    def test_node(self):
        script = PROGRAMS / "buffers.js"
        for flag in ("--perf-basic-prof", "--perf-prof"):
            with self.subTest(flag):
                result = self.run_runtime("node", "--interpreted-frames-native-stack", flag, script)
                stack = self.stack_of_large_block(result)
                self.assertIn(("makeLargeBuffer", str(script), 4),
                              [(frame["function"], frame["file"], frame["line"]) for frame in stack])
                self.assertEqual(stack[-1]["function"], "_start")
                self.assertRegex(result.stderr, r"50\.\d MB.* makeLargeBuffer")
                self.assertGreaterEqual(self.total(result, "makeSmallBuffer", "alloc-bytes"), 4000 * 8192)
                self.assertNotIn("--perf-basic-prof --interpreted", result.stderr)

    def test_node_without_flags(self):
        result = self.run_runtime("node", PROGRAMS / "buffers.js")
        self.assertIn("run node with --perf-basic-prof --interpreted-frames-native-stack", result.stderr)

    def test_java(self):
        self.output("javac", "-d", self.dir, PROGRAMS / "Buffers.java", timeout=180)
        java = ["java", "-Xmx128m", "-Xbatch"]  # which waits for the compiler
        result = self.run_runtime(*java, "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
                                  "-XX:+DumpPerfMapAtExit", "Buffers")
        functions = [frame["function"] for frame in self.stack_of_large_block(result)]
        self.assertIn("void Buffers.makeDirectBuffer(int)", functions)
        self.assertIn("start_thread", functions[-3:])
        self.assertRegex(result.stderr, r"50\.\d MB.* Buffers\.makeDirectBuffer")
        self.assertIn("run java with -XX:+PreserveFramePointer", self.run_runtime(*java, "Buffers").stderr)


class Rust(RecordedCase):
    def test_lines(self):
        for mangling in ([], ["-Csymbol-mangling-version=v0"]):
            with self.subTest(mangling):
                program = self.dir / str(len(mangling)) / "inlined"
                program.parent.mkdir()
                self.output("rustc", "-g", "-O", *mangling, PROGRAMS / "inlined.rs", "-o", program,
                            timeout=180)
                self.assert_lines_agree(program, "inlined::shelve")
