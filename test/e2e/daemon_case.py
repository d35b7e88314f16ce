"""For tests that start daemons, and drive test/programs/puppet.c."""
import functools
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import DDMEM, LIBRARY, PROGRAMS, Case

SOCKET_NUMBERS = itertools.count()


@functools.cache
def built_puppet():
    folder = tempfile.TemporaryDirectory(prefix="ddmem-puppet-")
    subprocess.run(["gcc", "-O1", "-g", "-pthread", PROGRAMS / "puppet.c", "-o", f"{folder.name}/puppet"],
                   check=True)
    return folder


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class DaemonCase(Case):
    def setUp(self):
        super().setUp()
        self.puppet = Path(shutil.copy(f"{built_puppet().name}/puppet", self.dir))
        self.socket = self.new_socket()
        self.profile = self.dir / "out.ddmem"

    def new_socket(self):
        return f"@ddmem-test-{os.getpid()}-{next(SOCKET_NUMBERS)}"

    def until(self, condition, what):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline, f"waited in vain for {what}")
            time.sleep(0.03)
        return result

    def serve(self, *flags, socket=None, profile=None, prefix=(), program=DDMEM):
        """Returns once the daemon listens."""
        daemon = self.start(*prefix, program, "serve", "--socket", socket or self.socket,
                            "-o", profile or self.profile, *flags)
        self.assertIn("listening on", daemon.stderr.readline())
        return daemon

    def preload(self, socket=None, **more):
        """Variables for a program that joins a daemon. A loaded machine must not make it give up."""
        return {"LD_PRELOAD": LIBRARY, "DD_MEMPROF_SOCKET": socket or self.socket,
                "DD_MEMPROF_STARTUP_WAIT_MS": 60000, **more}

    def start_puppet(self, steps, prefix=(), **options):
        """Returns once it has said "ready"."""
        puppet = self.start(*prefix, self.puppet, *steps.split(), **options)
        self.assertEqual(puppet.stdout.readline(), "ready\n")
        return puppet

    def advance(self, puppet):
        """Lets a waiting puppet go on to its next "ready"."""
        puppet.stdin.write("\n")
        puppet.stdin.flush()
        self.assertEqual(puppet.stdout.readline(), "ready\n")

    def finish(self, process, status=0):
        """Closes its input, and returns the rest of its stdout and stderr."""
        streams = process.communicate(timeout=60)
        self.assertEqual(process.returncode, status, streams[1])
        return streams

    def end(self, daemon):
        """Returns the summary."""
        daemon.send_signal(signal.SIGTERM)
        return self.finish(daemon)[1]

    def snapshot(self, name="snapshot.ddmem", socket=None):
        self.output(DDMEM, "snapshot", "--socket", socket or self.socket, "-o", name)
        return self.dir / name

    def await_final(self, profile):
        self.until(lambda: profile.exists() and self.json(profile)["recording"]["state"] == "final",
                   f"the last {profile}")
        return profile

    def held(self, profile, *flags):
        """The bytes that puppets' hold steps left."""
        return self.total(profile, "hold", "live-bytes", *flags)

    def problems(self, profile):
        return {process["name"]: process["problem"] for process in self.json(profile)["processes"]
                if process["problem"]}

    def assert_complete(self, profile):
        coverage = self.json(profile)["coverage"]
        self.assertTrue(coverage["complete"], (coverage, self.problems(profile)))
