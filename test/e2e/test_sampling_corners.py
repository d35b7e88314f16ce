"""Programs and settings that can mislead an estimate."""
import unittest

from compiled_once import compiled_once
from harness import Case


class Corners(Case):
    def sample(self, mode, *launcher, seed=1):
        program = compiled_once(self, "sampled_corners.cpp")
        return self.record(*launcher, program, mode, flags=["--sample", "4K", "--seed", seed])

    def assert_estimate(self, run, function, metric, truth):
        report = self.json(run, "--focus", function, "--top", 1)
        self.assertLess(report["margins"][metric], truth)
        self.assertAlmostEqual(report["totals"][metric], truth, delta=2 * report["margins"][metric])

    def test_counts_of_many_stacks_are_not_all_rounded_one_way(self):
        run = self.sample("stacks")
        for metric in ("allocs", "live-blocks", "peak-blocks"):
            self.assert_estimate(run, "branch", metric, 4096)

    def test_a_realloc_that_calls_malloc_is_picked_once(self):
        library = self.compile("bump_allocator.c", "-shared", "-fPIC", "-fno-builtin", name="libbump.so")
        run = self.sample("realloc", "sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:{library} exec "$@"', "sh")
        self.assert_estimate(run, "regrow", "alloc-bytes", 20000 * 200)

    def test_a_pools_block_is_replaced_by_one_that_is_not_picked(self):
        self.assert_estimate(self.sample("pool"), "reuse_pool", "live-bytes", 1000 * 64)

    def test_an_aligned_new_counts_for_the_size_asked(self):
        self.assert_estimate(self.sample("aligned"), "align", "alloc-bytes", 100000 * 24)

    def test_a_process_without_a_pick_does_not_pass_for_exact(self):
        run = self.record("env", "DD_MEMPROF_SAMPLE=1G", self.compile("sampled_early.c"))
        report = self.json(run, "--process", "sampled_early")
        self.assertEqual(report["recording"]["sampling"]["interval-bytes"], 1 << 30)
        self.assertIsNone(report["totals"]["temporary"])
        self.assertEqual(report["totals"]["live-bytes"], 0)
        self.assertAlmostEqual(report["margins"]["live-bytes"], 3 << 30, delta=1)
        self.assertIn("~0 B still held", self.report(run, "--process", "sampled_early"))

    def test_a_change_within_the_margin_is_called_chance(self):
        one, other = sorted((self.sample("stacks", seed=seed).profile for seed in (1, 2)),
                            key=lambda profile: self.json(profile, "--top", 1)["totals"]["peak-bytes"])
        self.assertIn("may be chance", self.ddmem("diff", one, other).stdout)
        verdict = self.ddmem("check", other, "--baseline", one, "--max", "peak-bytes=+0%")
        self.assertEqual(verdict.status, 1)
        self.assertIn("may be chance", verdict.stdout)
        self.assertNotIn("may be chance", self.ddmem("check", other, "--max", "peak-bytes=1M").stdout)


if __name__ == "__main__":
    unittest.main()
