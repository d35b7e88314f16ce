"""The account of resident memory."""
import re
import unittest

from harness import PYTHON, Case

MB = 1000000


class Resident(Case):
    def run_mode(self, mode, *flags):
        return self.record(self.compile("resident.c"), mode, flags=flags)

    def snapshot(self, run):
        return self.json(run.profile.with_suffix(".0001.ddmem"))

    def assert_parts(self, account, slack=MB // 2, **expected):
        for part, megabytes in expected.items():
            found = account["parts"][part.replace("_", "-")]
            self.assertAlmostEqual(found, megabytes * MB, delta=slack, msg=part)

    def test_free_space_is_blamed_when_most_blocks_were_freed(self):
        for flags in ((), ("--sample", "64K")):
            with self.subTest(flags=flags):
                run = self.run_mode("free-most", *flags)
                self.assertRegex(run.stderr, r"Resident .*: [89]\d% the allocator's free space")
                # glibc makes 208 bytes of 200.
                self.assert_parts(self.json(run)["resident"]["latest"], 3 * MB, live_heap=0.4, allocator=41.2)

    def test_a_mapping_counts_for_what_was_touched(self):
        run = self.run_mode("sparse")
        self.assertRegex(run.stderr, r"Resident .*own mappings \(10.0 MB touched of 1.0 GB\)")

    def test_the_first_screen_is_silent_when_the_heap_explains_it(self):
        run = self.run_mode("heap")
        self.assertNotIn("Resident", run.stderr)
        self.assertRegex(self.report(run, "--resident"), r"40.0 MB +\d+%  live heap\n")

    def test_each_kind_of_memory_goes_to_its_part(self):
        account = self.snapshot(self.run_mode("each"))["resident"]["latest"]
        self.assert_parts(account, mapped=16, shared=8, unexplained=4)
        # Huge pages may round these up.
        self.assert_parts(account, 3 * MB, live_heap=30, allocator=0, stacks=6, files=13.5)
        self.assertTrue(0 < account["parts"]["ddmem"] < 5 * MB)
        self.assertEqual(account["bytes"], sum(account["parts"].values()))

    def test_workers_show_what_they_inherited_and_the_tree_counts_it_once(self):
        run = self.run_mode("workers")
        report = self.snapshot(run)
        self.assert_parts(report["resident"]["latest"], MB, live_heap=40 + 3 * 10)
        self.assertLess(report["resident"]["latest"]["parts"]["files"], 4 * MB)
        parent, *workers = report["processes"]
        self.assertEqual(parent["resident"]["latest"]["inherited-bytes"], 0)
        self.assertEqual(len(workers), 3)
        for worker in workers:
            self.assert_parts(worker["resident"]["latest"], live_heap=50)
            self.assertAlmostEqual(worker["resident"]["latest"]["inherited-bytes"], 40 * MB, delta=3 * MB)
        self.assertRegex(self.report(run, "--process", workers[0]["pid"]),
                         r"Forked .* [34]\d.\d MB is inherited")
        self.assertEqual(len(re.findall(r"50.0 MB  resident  forked", self.report(run, "--resident"))), 3)

    def test_python_is_explained_and_adds_up_to_the_kernels_figure(self):
        run = self.record(PYTHON, "-c", "import os; kept = [{'n': str(n)} for n in range(200000)];"
                          "print(open('/proc/self/smaps_rollup').read(), flush=True); os._exit(0)")
        kernel = int(re.search(r"Rss: +(\d+) kB", run.stdout)[1]) * 1024
        account = self.json(run)["resident"]["latest"]
        self.assertAlmostEqual(account["bytes"], kernel, delta=kernel / 25)
        self.assertLess(account["parts"]["unexplained"], kernel / 20)

    def test_the_section_is_for_text(self):
        refusal = self.ddmem("report", self.record("true").profile, "--resident", "--format", "folded")
        self.assertEqual(refusal.status, 2)
        self.assertIn("--resident is for text", refusal.stderr)


if __name__ == "__main__":
    unittest.main()
