"""The HTML report in a real Chromium."""
from browser import Browser
from harness import DDMEM, PYTHON, WORKLOADS
from pantry import PEAK, PRINTABLE, PantryCase
from selenium.webdriver.common.keys import Keys  # type: ignore


class HtmlCase(PantryCase):
    browser: Browser

    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.driver.quit)

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])

    def box(self, name):
        return self.browser.driver.find_element("xpath", f"//div[contains(@class, 'box')][span='{name}']")

    def flame(self):
        """Rows of (label, value, width in percent)."""
        return self.browser.each(".flame-row", """[...e.children].map(box => [
            box.firstChild && box.firstChild.textContent,
            Number(box.dataset.value), parseFloat(box.style.width)])""")

    def column_sums(self):
        sums = {}
        cells = self.browser.each("td[data-metric]", "[e.dataset.metric, Number(e.firstChild.value)]")
        for metric, value in cells:
            sums[metric] = sums.get(metric, 0) + value
        return sums

    def totals(self, profile, *flags):
        totals = self.json(profile, "--top", "1", *flags)["totals"]
        return {metric: value for metric, value in totals.items() if value is not None}


class Report(HtmlCase):
    def test_every_process_and_metric_has_the_numbers_of_the_json(self):
        job, browser = self.record_job(), self.browser
        last = self.json(job)["processes"][-1]
        browser.open(self.export(job, "a.html"))
        self.assertIn(self.json(job)["coverage"]["summary"], browser.find("#notices").text)
        for choice, flags in (("All processes", ()), ("small · 2 processes", ("--process", "small")),
                              ("large · ", ("--process", "large")),
                              (f"small · pid {last['pid']}", ("--process", last["pid"]))):
            with self.subTest(choice):
                totals = self.totals(job, *flags)
                browser.choose("#scope", choice)
                if flags[1:] == (last["pid"],):
                    # By pid, the command also selects the fork that became this program.
                    totals = {metric: last["totals"][metric] for metric in totals}
                browser.click("#tab-summary")
                for metric in ("touched-bytes", "peak-bytes", "live-bytes", "allocs", "alloc-bytes"):
                    self.assertEqual(browser.values(f"#card-{metric}"), [totals[metric]])
                browser.click("#tab-callsites")
                self.assertEqual(self.column_sums(), totals)
                browser.click("#tab-flame")
                for label, metric in (("Peak asked", "peak-bytes"), ("Allocations", "allocs")):
                    browser.choose("#metric", label)
                    self.assertEqual(self.flame()[0][0][1], totals[metric])
        browser.choose("#scope", "All processes")
        browser.choose("#metric", "Peak asked")
        browser.click("#tab-processes")
        self.assertEqual(browser.values("#processes")[:3], [3 * PEAK, 2 * PEAK, PEAK])

    def test_zoom_search_and_inversion_stay_in_the_url(self):
        browser = self.browser
        browser.open(self.export(self.record_one(), "a.html"), "view=flame&metric=allocs")
        browser.click(self.box("shop"))
        browser.find("#search").send_keys("JARS|sack")
        for _ in range(2):
            self.assertEqual(self.flame()[-2], [["shop", 1002, 100]])
            self.assertEqual([box[1] for box in self.flame()[-1]], [1000, 2])
            self.assertEqual(browser.values("#found"), [1001])
            self.assertEqual(browser.texts(".match span"), ["stock_jars"])
            browser.driver.refresh()
            browser.settle()
        browser.driver.execute_script("arguments[0].click()", browser.find(".box.sum"))
        browser.settle()
        self.assertEqual([box[1:] for box in self.flame()[-1]], [[1, 50], [1, 50]])
        browser.driver.back()
        browser.settle()
        browser.click("#inverted")
        self.assertEqual([box[:2] for box in self.flame()[1][:2]],
                         [["stock_jars", 1000], ["drop_crumbs", 500]])
        self.assertEqual([box[:2] for box in self.flame()[2][:2]], [["shop", 1000], ["main", 500]])
        browser.driver.back()
        browser.settle()
        self.assertEqual(self.flame()[-2], [["shop", 1002, 100]])

    def test_the_keyboard_alone_is_enough(self):
        browser = self.browser
        browser.open(self.export(self.record_one(), "a.html"), "metric=allocs&inverted=1&theme=light")
        light = browser.find("body").value_of_css_property("background-color")
        browser.press(Keys.TAB, Keys.ENTER)
        self.assertNotEqual(browser.find("body").value_of_css_property("background-color"), light)
        browser.press(Keys.TAB, Keys.TAB, Keys.ENTER, "/", Keys.TAB, Keys.DOWN, Keys.RIGHT)
        self.assertEqual(browser.values("#flame-status"), [500])
        browser.press(Keys.ENTER)
        self.assertEqual(self.flame()[1], [["drop_crumbs", 500, 100]])
        browser.press(Keys.ESCAPE)
        self.assertEqual(self.flame()[1][0][:2], ["stock_jars", 1000])

    def test_the_table_sorts_and_shows_stack_and_source(self):
        browser = self.browser
        browser.open(self.export(self.record_one(), "a.html"), "view=callsites")
        self.assertEqual(browser.texts(".callsite .name")[0], "fill_sack")
        browser.click("#sort-name")
        self.assertEqual(browser.texts(".callsite .name")[:2], ["drop_crumbs", "fill_sack"])
        browser.click("#sort-allocs")
        browser.click(".callsite button")
        self.assertEqual(browser.texts(".stack .name")[:3], ["stock_jars", "shop", "main"])
        self.assertIn("kept = malloc(100);", browser.find(".hot").text)
        browser.click(".detail a")
        self.assertEqual(self.flame()[1], [["stock_jars", 1000, 100]])

    def test_the_timeline_has_the_peak_and_a_span_for_each_process(self):
        job, browser = self.record_job(), self.browser
        data = self.json(job)
        browser.open(self.export(job, "a.html"), "metric=peak-bytes")
        self.assertEqual(browser.values(".legend")[0], data["totals"]["peak-bytes"])
        self.assertEqual(len(browser.texts(".spans rect")), len(data["processes"]))
        browser.click("#chart-processes")
        self.assertEqual(browser.values(".legend")[0], 3 * PEAK)

    def test_sizes_threads_and_pages_survive_a_merge(self):
        one, two, browser = self.record_one(1).profile, self.record_one(2).profile, self.browser
        browser.open(self.export(one, "a.html", two), "view=tallies&metric=allocs")
        # Crumbs, jars, two labels and two sacks.
        self.assertEqual(browser.values("#sizes"), [1500, 3000, 1, 1, 1, 1])
        self.assertEqual(browser.values("#threads"), [4504])
        browser.click("#tab-pages")
        self.assertEqual(browser.texts(".picture-legend .name")[0], "stock_jars")
        [painted] = browser.each("canvas", "e.getContext('2d').getImageData(0, 0, e.width, e.height).data"
                                           ".filter((byte, i) => i % 4 === 3 && byte).length")
        # A pixel is 16 bytes, and glibc gives a jar 112. The label's pages may be left out.
        self.assertTrue(2000 * 112 // 16 <= painted <= (2000 * 112 + 14_016) // 16, painted)

    def test_estimates_show_their_margins(self):
        recorded = self.record(self.compile("pantry.c", "-O0"), 20, flags=["--sample", "4K"])
        data, browser = self.json(recorded), self.browser
        browser.open(self.export(recorded, "a.html"))
        self.assertIn("figures are estimates", browser.find("#notices").text)
        self.assertRegex(browser.find("#card-allocs data").text, r"^~[\d,]+ ±\d+%$")
        value, margin = browser.each("#card-allocs data", "e.title")[0].replace(",", "").split(" ± ")
        self.assertEqual(int(value), data["totals"]["allocs"])
        self.assertAlmostEqual(int(margin), data["margins"]["allocs"], delta=1)

    def test_lost_bytes_have_a_card_and_a_column(self):
        recorded = self.record(self.compile("pantry.c", "-O0"), 1, flags=["--leaks"], status=None)
        totals = self.totals(recorded)
        self.browser.open(self.export(recorded, "a.html"))
        self.assertGreater(totals["lost-bytes"], 0)
        self.assertEqual(self.browser.values("#card-lost-bytes"), [totals["lost-bytes"]])
        self.browser.click("#tab-callsites")
        self.assertEqual(self.column_sums(), totals)

    def test_the_account_of_resident_memory_is_that_of_the_json(self):
        running = self.start(DDMEM, "-q", "-o", "a.ddmem", "--socket", "socket",
                             self.compile("pantry.c", "-O0"), 10, "wait")
        running.stdout.readline()
        self.output(DDMEM, "snapshot", "--socket", "socket", "-o", "now.ddmem")
        running.communicate()
        self.browser.open(self.export("now.ddmem", "a.html"), "view=resident")
        account = self.json("now.ddmem")["resident"]["latest"]
        self.assertEqual(self.browser.values(".columns .panel:last-child .parts"),
                         [value for value in account["parts"].values() if value])

    def test_hostile_text_stays_text(self):
        browser = self.browser
        browser.open(self.export(self.record_hostile(), "a.html"), "metric=live-bytes")
        self.assertIn("</script><img src=x>", browser.driver.title)
        self.assertIn("f" + PRINTABLE, browser.texts(".name"))
        for tab in browser.each("#tabs a", "e.id"):
            browser.click(f"#{tab}")
            self.assertEqual(browser.each("img[src=x]", "1"), [])
        browser.click("#tab-flame")
        self.assertIn("f" + PRINTABLE, browser.texts(".box span"))
        browser.click("#tab-callsites")
        browser.click(".callsite button")
        self.assertIn(PRINTABLE, browser.texts(".source h3")[0])
        self.assertIn("</script><img src=x>", browser.texts(".hot")[0])

    def test_a_huge_profile_is_summed_into_a_small_page(self):
        recorded = self.record(PYTHON, WORKLOADS / "objects.py", flags=["--python", "off"],
                               env={"PYTHONMALLOC": "malloc"}, timeout=300)
        page, totals = self.export(recorded, "a.html"), self.totals(recorded)
        self.assertLess(page.stat().st_size, 5_000_000)
        self.browser.open(page, "view=callsites")
        self.assertEqual(self.column_sums(), totals)
        for inverted in ("", "1"):
            self.browser.open(page, f"view=flame&metric=allocs&inverted={inverted}")
            self.assertEqual(self.flame()[0][0][1], totals["allocs"])
            self.assertEqual(sum(box[1] for box in self.flame()[1]), totals["allocs"])
            self.assertTrue(self.browser.texts(".box.sum"))
