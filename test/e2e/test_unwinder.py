"""Holds our unwinder to libunwind, frame for frame."""
from collections import Counter

from harness import BUILD, PYTHON, Case


def tally(text):
    stacks = Counter()
    for line in text.splitlines():
        count, _, stack = line.partition(" ")
        stacks[stack] += int(count)
    return stacks


class AgreesWithLibunwind(Case):
    def check(self, *command, least, env=None, **options):
        oracle = self.compile("unwind_oracle.c", "-shared", "-fPIC", "-fno-builtin", "-lunwind",
                              name="oracle.so")
        # Through a launcher that allocates nothing, so that ddmem itself does not load the oracle.
        self.compile("exec_with_preload.c")
        result = self.record("./exec_with_preload", oracle, *command, env=env, **options)
        expected = tally((self.dir / "oracle.log").read_text())
        recorded = tally(self.output(BUILD / "test/dump_stacks", result.profile))
        self.assertGreater(sum(expected.values()), least)
        self.assertEqual((expected - recorded).most_common(3), [])
        self.assertEqual((recorded - expected).most_common(3), [])

    def test_awkward_frames(self):
        for compiler, flags in (("gcc", "-O2"), ("gcc", "-fno-omit-frame-pointer"), ("clang", "-O2")):
            with self.subTest(compiler=compiler, flags=flags):
                (self.dir / "oracle.log").unlink(missing_ok=True)
                self.check(self.compile("awkward_frames.c", flags, compiler=compiler), least=6000)

    def test_sqlite(self):
        self.check("/usr/bin/sqlite3", ":memory:", least=2000, input="""
            CREATE TABLE t(a, b); CREATE INDEX i ON t(b);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
            INSERT INTO t SELECT i, json_object('n', i) FROM n;
            SELECT count(*), length(group_concat(upper(b))) FROM t GROUP BY a % 7;""")

    def test_compiler(self):
        (self.dir / "small.c").write_text(
            "int sum(int *a, int n) { int s = 0; while (n--) s += a[n]; return s; }\n")
        compiler = self.output("gcc", "-print-prog-name=cc1").strip()
        self.check(compiler, "-quiet", "-nostdinc", "-O2", "small.c", least=10000)

    def test_bash_and_its_forks(self):
        self.check("/bin/bash", "-c", "f() { (($1)) && f $(($1 - 1)); x=$(echo $1); }; f 12", least=1000)

    def test_python_loading_modules(self):
        self.check(PYTHON, "-S", "-c", "import json, _ctypes, _bz2; json.dumps([{}] * 9)", least=1000,
                   env={"DD_MEMPROF_PYTHON": "off"})


class Depth(Case):
    def stacks_by_size(self, depth):
        profile = self.record(self.compile("deep_stack.c"), depth)
        return {size: stack[1:] for stack, size in self.stacks(profile, "live-bytes")}

    def test_a_stack_within_the_limit_is_whole(self):
        stack = self.stacks_by_size(1000)[1000]
        self.assertEqual(stack[stack.index("main"):], ["main"] + ["recurse"] * 1000 + ["innermost"])

    def test_a_deeper_one_keeps_its_inner_frames_and_is_marked(self):
        stacks = self.stacks_by_size(5000)
        self.assertEqual(stacks[1000][1:], ["recurse"] * 1023 + ["innermost"])
        self.assertIn("cut", stacks[1000][0])
        self.assertEqual(stacks[20][-4:], ["main", "recurse", "recurse", "innermost"])
