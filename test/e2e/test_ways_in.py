"""`ddmem serve`, the daemon that the library starts, and the settings."""
import signal
import socket

from daemon_case import DaemonCase
from harness import DDMEM, LIBRARY


class Serve(DaemonCase):
    def test_records_several_programs_by_abstract_name_and_by_path(self):
        for name in (self.socket, "relative socket", str(self.dir / "socket")):
            with self.subTest(name):
                daemon = self.serve(socket=name)
                self.output(self.puppet, "hold", 3, 1000, env=self.preload(name))
                self.output(self.puppet, "chdir", "/", "fork", "hold", 2, 50, env=self.preload(name))
                self.assertIn("recorded all", self.end(daemon))
                self.assertEqual(self.held(self.profile), 3100)
                self.assertFalse((self.dir / name).exists())

    def test_refuses_a_live_socket_and_replaces_a_stale_one(self):
        for name in (self.socket, "socket"):
            with self.subTest(name):
                first = self.serve(socket=name)
                second = self.ddmem("serve", "--socket", name)
                self.assertEqual(second.status, 2)
                self.assertIn("in use", second.stderr)
                self.assertEqual(self.ddmem("--socket", name, "true").status, 125)
                first.kill()
                first.wait()
                third = self.serve(socket=name)
                self.output(self.puppet, "hold", 1, 77, env=self.preload(name))
                self.end(third)
                self.assertEqual(self.held(self.profile), 77)

    def test_leaves_a_file_that_is_no_socket(self):
        (self.dir / "notes").write_text("mine")
        self.assertIn("not a socket", self.ddmem("serve", "--socket", "notes").stderr)
        self.assertEqual((self.dir / "notes").read_text(), "mine")


class Preloaded(DaemonCase):
    def test_descendants_share_a_daemon_that_ends_with_the_last(self):
        result = self.execute(self.puppet, "childless", "hold", 1, 500, "system", "./puppet hold 2 30",
                              "exit", 7,
                              env=self.preload(DD_MEMPROF_SOCKET=None))
        self.assertEqual((result.status, result.stdout, result.stderr), (7, "", ""))
        profile, = self.until(lambda: list(self.dir.glob("puppet.*.ddmem")), "a profile")
        self.assertEqual(self.held(self.await_final(profile)), 560)
        self.assert_complete(profile)
        self.assertEqual(list(self.dir.glob("*.ddmem")), [profile])

    def test_the_daemon_keeps_no_pipe_of_the_program_open(self):
        variables = self.preload(DD_MEMPROF_OUTPUT=self.profile)
        first = self.start_puppet("say ready wait", env=variables)
        second = self.start_puppet("say ready wait", env=variables)
        self.assertEqual(self.finish(first), ("", ""))
        self.finish(second)
        self.await_final(self.profile)

    def test_twenty_racers_get_one_daemon(self):
        for name in (self.socket, "socket"):
            with self.subTest(name):
                variables = "".join(f"{key}='{value}' " for key, value in self.preload(name).items())
                racers = [self.start("sh", "-c",
                                     f"read go; {variables} exec ./puppet hold 1 100 say ready wait")
                          for _ in range(20)]
                for racer in racers:
                    print(file=racer.stdin, flush=True)
                self.assertEqual({racer.stdout.readline() for racer in racers}, {"ready\n"})
                self.assertEqual({self.finish(racer) for racer in racers}, {("", "")})
                profile, = self.until(lambda: list(self.dir.glob("puppet.*.ddmem")), "a profile")
                self.assertEqual(self.held(self.await_final(profile)), 2000)
                profile.unlink()

    def test_a_bad_value_is_one_line_and_the_program_runs_on(self):
        for name in ("SAMPLE", "MAX_MEMORY", "FOLLOW_EXECS", "STARTUP_WAIT_MS", "SNAPSHOT_EVERY",
                     "SNAPSHOT_ABOVE", "SOCKET"):
            with self.subTest(name):
                profile, value = self.dir / f"{name}.ddmem", "x" * 200 if name == "SOCKET" else "ba\nd"
                variables = {"DD_MEMPROF_SOCKET": None, "DD_MEMPROF_OUTPUT": profile,
                             f"DD_MEMPROF_{name}": value}
                result = self.execute(self.puppet, "system", "./puppet hold 1 10 say fine",
                                      env=self.preload(**variables))
                self.assertEqual((result.status, result.stdout), (0, "fine\n"))
                self.assertRegex(result.stderr, rf"\Addmem: DD_MEMPROF_{name} takes .+\n\Z")
                self.assertEqual(self.held(self.await_final(profile)), 10)

    def test_an_output_that_cannot_be_written_is_one_line_for_the_whole_tree(self):
        result = self.execute(self.puppet, "system", "./puppet say fine",
                              env=self.preload(DD_MEMPROF_OUTPUT="missing/out.ddmem"))
        self.assertEqual((result.status, result.stdout), (0, "fine\n"))
        self.assertRegex(result.stderr, r"\Addmem: .*missing/out.ddmem.*running unprofiled\n\Z")

    def test_a_daemon_that_cannot_start_says_why(self):
        result = self.execute("prlimit", "--fsize=100", "env", f"LD_PRELOAD={LIBRARY}", self.puppet, "say",
                              "fine")
        self.assertEqual((result.stdout, result.stderr),
                         ("fine\n", "ddmem: cannot make shared memory: File too large; running unprofiled\n"))

    def test_ddmem_itself_starts_no_daemon_where_the_preload_is_exported(self):
        self.assertIn("no daemon", self.ddmem("stop", env=self.preload()).stderr)
        self.assertEqual(self.held(self.record(self.puppet, "hold", 1, 70, env=self.preload())), 70)

    def test_gives_up_on_a_daemon_that_never_answers(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as mute:
            mute.bind("\0" + self.socket[1:])
            mute.listen()
            result = self.execute(self.puppet, "system", "./puppet say fine",
                                  env=self.preload(DD_MEMPROF_STARTUP_WAIT_MS=50))
        self.assertEqual((result.status, result.stdout), (0, "fine\n"))
        self.assertRegex(result.stderr, r"\Addmem: .*did not answer.*running unprofiled\n\Z")

    def test_a_bare_or_relative_preload_survives_chdir(self):
        (self.dir / LIBRARY.name).symlink_to(LIBRARY)
        for preload in (LIBRARY.name, f"./{LIBRARY.name}"):
            result = self.execute(self.puppet, "chdir", "/", "system", f"{self.puppet} hold 1 5",
                                  "execve", "A=1", self.puppet, "hold", 1, 10,
                                  env=self.preload(LD_PRELOAD=preload, LD_LIBRARY_PATH=self.dir,
                                                   DD_MEMPROF_SOCKET=None, DD_MEMPROF_OUTPUT="out.ddmem"))
            self.assertEqual((result.status, result.stderr), (0, ""))
            self.assertEqual(self.held(self.await_final(self.profile)), 15)
            self.profile.unlink()


class Settings(DaemonCase):
    def test_a_bad_value_names_the_setting_and_runs_nothing(self):
        for flag in ("sample", "max-memory", "startup-wait-ms", "snapshot-every", "snapshot-above"):
            variable = "DD_MEMPROF_" + flag.upper().replace("-", "_")
            for named, result in (("--" + flag, self.ddmem(f"--{flag}=-1", "echo", "ran")),
                                  (variable, self.ddmem("echo", "ran", env={variable: "-1"}))):
                self.assertEqual((result.status, result.stdout), (125, ""))
                self.assertIn(f"{named} takes ", result.stderr)

    def test_a_flag_wins_over_its_variable(self):
        shown = self.output(DDMEM, "--show-config", "--sample", "1M",
                            env={"DD_MEMPROF_SAMPLE": "4K", "DD_MEMPROF_FOLLOW_EXECS": "Off"})
        self.assertRegex(shown, r"sample +1M +flag --sample")
        self.assertRegex(shown, r"follow-execs +Off +variable DD_MEMPROF_FOLLOW_EXECS")
        self.assertRegex(shown, r"startup-wait-ms +3000 +default")

    def test_the_daemon_goes_on_for_a_process_that_outlives_the_job(self):
        job = self.start(DDMEM, "-o", self.profile, self.puppet, *"detach wait hold 1 900".split())
        self.assertEqual(job.wait(60), 0)
        self.assertIn("goes on in the background", self.finish(job)[1])
        self.assertEqual(self.held(self.await_final(self.profile)), 900)

    def test_wait_waits_for_it(self):
        job = self.start_puppet("detach say ready wait hold 1 900",
                                prefix=(DDMEM, "--wait", "-o", self.profile))
        self.assertIn("waiting for the remaining", job.stderr.readline())
        self.finish(job)
        self.assertEqual(self.held(self.profile), 900)

    def test_a_signal_for_ddmem_reaches_the_job(self):
        job = self.start_puppet("hold 1 900 say ready wait", prefix=(DDMEM, "-o", self.profile))
        job.terminate()
        self.assertEqual(job.wait(60), -signal.SIGTERM)
        self.assertEqual(self.held(self.profile), 900)
