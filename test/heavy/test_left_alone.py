"""Real programs that ddmem cannot follow, or not to their end."""
from daemon_case import DaemonCase


class LeftAlone(DaemonCase):
    def test_go_is_listed_with_the_reason(self):
        for cgo, imports, reason in ((0, "", "statically linked"),
                                     (1, 'import "C"', "Go keeps its own heap")):
            (self.dir / "main.go").write_text(f'package main\n{imports}\nfunc main() {{ println("fine") }}\n')
            self.output("go", "build", "main.go", env={"CGO_ENABLED": cgo, "GOTOOLCHAIN": "local"},
                        timeout=300)
            result = self.record("./main")
            self.assertTrue(result.stderr.startswith("fine\n"))
            self.assertIn(reason, self.problems(result)["main"])

    def test_man_whose_children_confine_themselves(self):
        (self.dir / "page.1").write_text(".TH PAGE 1\n.SH NAME\npage \\- some words\n")
        result = self.record("man", "-l", "page.1")
        self.assertIn("some words", result.stdout)
        self.assertEqual(result.stdout, self.output("man", "-l", "page.1"))
        self.assertIn("confined itself with seccomp", result.stderr)
