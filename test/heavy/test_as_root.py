"""What needs root: other users, namespaces, cgroups, a full disk, and real servers.

The module runs in network and mount namespaces of its own, so it sees no daemon but its own.
"""
import ctypes
import os
import pwd
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from daemon_case import DaemonCase, children_of
from harness import DDMEM, LIBRARY

ALICE, BOB = 61001, 61002
CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000


def setUpModule():
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
        raise PermissionError("these tests need root, and the right to make namespaces")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


def as_user(user):
    return ("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups")


class OpenCase(DaemonCase):
    """Every user can reach the folder, which has a copy of the product."""

    def setUp(self):
        super().setUp()
        self.dir.chmod(0o1777)
        self.program, self.library = (shutil.copy(path, self.dir) for path in (DDMEM, LIBRARY))

    def puppet_of(self, user, *steps):
        variables = (f"{name}={value}" for name, value in self.preload(LD_PRELOAD=self.library).items())
        return self.execute(*as_user(user), "env", *variables, self.puppet, *steps)

    def mount_tmpfs(self, name, size):
        folder = self.dir / name
        folder.mkdir()
        self.output("mount", "-t", "tmpfs", "-o", f"size={size}", "none", folder)
        self.addCleanup(subprocess.run, ["umount", "--lazy", folder], check=True)
        return folder


class Users(OpenCase):
    def test_following_survives_the_drop_from_root(self):
        result = self.record(self.puppet, "become", ALICE, "fork", "hold", 1, 5, "system",
                             "./puppet hold 1 70",
                             "execve", "A=1", self.puppet, "hold", 1, 900)
        self.assertEqual(self.held(result), 975)
        self.assert_complete(result)

    def test_a_library_that_the_new_user_cannot_read_is_left_out_and_listed(self):
        os.chmod(self.library, 0o700)
        daemon = self.serve()
        result = self.execute(self.puppet, "become", ALICE, "system", "true", "execve", "A=1", "/bin/echo",
                              "fine",
                              env=self.preload(LD_PRELOAD=self.library))
        self.assertEqual((result.stdout, result.stderr), ("fine\n", ""))
        self.end(daemon)
        self.assertEqual(self.problems(self.profile),
                         dict.fromkeys(("sh", "echo"), "its user or root folder cannot read libddmem.so"))

    def test_another_user_can_neither_read_nor_control_and_feeds_only_if_allowed(self):
        daemon = self.serve("--allow-user", ALICE)
        self.assertEqual(self.puppet_of(ALICE, "hold", 1, 70).stderr, "")
        refused = self.puppet_of(BOB, "hold", 1, 900, "say", "fine")
        self.assertEqual(refused.stdout, "fine\n")
        self.assertRegex(refused.stderr, r"\Addmem: .*does not accept this user.*\n\Z")
        for user in (ALICE, BOB):
            for command in ("top", "snapshot", "stop"):
                result = self.execute(*as_user(user), self.program, command, "--socket", self.socket)
                self.assertEqual((result.status, result.stdout), (2, ""))
                self.assertIn("belongs to another user", result.stderr)
        self.assertIn(f"user {BOB} was turned away", self.end(daemon))
        self.assertEqual(self.held(self.profile), 70)
        self.assertNotEqual(self.execute(*as_user(ALICE), "cat", self.profile).status, 0)

    def test_the_library_refuses_another_users_daemon(self):
        daemon = self.serve("--allow-user", BOB, "--allow-user", 0, prefix=as_user(ALICE),
                            program=self.program)
        for user in (BOB, 0):
            self.assertIn("belongs to another user", self.puppet_of(user, "hold", 1, 900).stderr)
        self.puppet_of(ALICE, "hold", 1, 70)
        self.end(daemon)
        self.assertEqual(self.held(self.profile), 70)

    def make_setuid(self, program):
        copy = shutil.copy(program, self.mount_tmpfs("setuid", "8m") / "setuid")
        os.chown(copy, BOB, BOB)
        os.chmod(copy, 0o4755)
        return copy

    def test_a_setuid_program_runs_untouched_and_is_listed(self):
        setuid = self.make_setuid("/usr/bin/id")
        self.output(*as_user(ALICE), self.program, "-o", self.profile, "sh", "-c", f"{setuid} -u >id 2>&1")
        self.assertEqual((self.dir / "id").read_text(), f"{BOB}\n")
        self.assertEqual(self.problems(self.profile), {"setuid": "it is setuid, setgid or has capabilities"})

    def test_a_setuid_program_that_links_the_library_ignores_our_variables(self):
        setuid = self.make_setuid(self.compile("puppet.c", self.library, f"-Wl,-rpath,{self.dir}",
                                               name="linked"))
        daemon = self.serve("--allow-user", ALICE, "--allow-user", BOB)
        for program, size in ((setuid, 900), (self.dir / "linked", 70)):
            result = self.execute(*as_user(ALICE), program, "system", "true", "hold", 1, size,
                                  env=self.preload(LD_PRELOAD=None))
            self.assertEqual((result.status, result.stderr), (0, ""))
        self.end(daemon)
        self.assertEqual(self.held(self.profile), 70)

    def test_without_socket_the_users_only_daemon_is_found(self):
        def run(command):
            return self.execute(*as_user(ALICE), self.program, command)

        self.serve(socket=self.new_socket(), profile="root.ddmem")
        self.assertIn("no daemon of yours", run("stop").stderr)
        first = self.serve(socket="first", prefix=as_user(ALICE), program=self.program)
        second = self.serve(profile="second.ddmem", prefix=as_user(ALICE), program=self.program)
        self.assertRegex(run("stop").stderr, r"(?s)2 daemons are running.*first")
        self.end(second)
        self.assertEqual([run(command).status for command in ("snapshot", "stop")], [0, 0])
        self.finish(first)


class Containers(OpenCase):
    def test_a_path_reaches_into_other_namespaces(self):
        """The program exists only inside, and each container's first process has pid 1."""
        daemon = self.serve(socket="socket")
        (self.dir / "inside").mkdir()
        script = (f"mount -t tmpfs none inside && cp puppet inside/app && LD_PRELOAD={LIBRARY} "
                  "DD_MEMPROF_SOCKET=socket exec inside/app "
                  "hold 1 5 row 3 say ready wait fork hold 1 70 crash")
        containers = [self.start("unshare", "--pid", "--fork", "--mount-proc", "--net", "sh", "-c", script)
                      for _ in range(2)]
        self.assertEqual([container.stdout.readline() for container in containers], ["ready\n"] * 2)
        outer_pids = {children_of(container.pid)[0] for container in containers}
        for container in containers:
            self.finish(container, status=128 + signal.SIGSEGV)
        self.assertIn("by SIGSEGV", self.end(daemon))
        self.assertEqual(self.held(self.profile), 2 * (5 + 30000 + 70))
        processes = self.json(self.profile)["processes"]
        self.assertEqual(len(processes), 2 * 5)
        self.assertEqual(sum(process["ppid"] in outer_pids for process in processes), 2 * 4)
        self.assert_complete(self.profile)

    def test_a_containers_first_process_starts_its_own_daemon_and_sees_no_child(self):
        variables = (f"{name}={value}"
                     for name, value in self.preload(DD_MEMPROF_OUTPUT=self.profile).items())
        container = self.start_puppet("childless hold 1 70 say ready wait",
                                      prefix=("unshare", "--pid", "--fork", "--mount-proc", "env",
                                              *variables))
        self.output(DDMEM, "stop", "--socket", self.socket)
        self.finish(container)
        self.assertEqual(self.held(self.profile), 70)

    def test_ddmem_as_a_containers_first_process(self):
        self.output("unshare", "--pid", "--fork", "--mount-proc", DDMEM, "-o", self.profile, self.puppet,
                    "row", 3)
        self.assertEqual(self.held(self.profile), 30000)

    def test_a_daemon_that_cannot_see_the_programs_pid_turns_it_away(self):
        daemon = self.serve(prefix=("unshare", "--pid", "--fork", "--mount-proc"))
        self.assertIn("running unprofiled", self.puppet_of(0, "hold", 1, 70).stderr)
        self.output(DDMEM, "stop", "--socket", self.socket)
        self.assertIn("outside the daemon's pid namespace", self.finish(daemon)[1])

    def test_a_rootless_container(self):
        daemon = self.serve(prefix=as_user(ALICE), program=self.program)
        variables = (f"{name}={value}" for name, value in self.preload(LD_PRELOAD=self.library).items())
        self.output(*as_user(ALICE), "unshare", "--map-root-user", "--pid", "--fork", "env", *variables,
                    self.puppet, "hold", 1, 70)
        self.end(daemon)
        self.assertEqual(self.held(self.profile), 70)

    def test_a_job_that_makes_its_own_namespaces(self):
        steps = ("unshare", "--pid", "--fork", "--mount-proc", "--net", self.puppet, "row", 3)
        result = self.record(*steps, flags=["--socket", "socket"])
        self.assertEqual(self.held(result), 30000)
        self.assert_complete(result)
        self.assertIn("could not reach the daemon", self.record(*steps).stderr)


class FullDisk(OpenCase):
    def test_keeps_the_last_good_profile_and_says_so(self):
        disk = self.mount_tmpfs("disk", "256k")
        profile = disk / "out.ddmem"
        job = self.start_puppet("hold 1 70 say ready wait hold 1 900 exit 3", prefix=(DDMEM, "-o", profile))
        self.until(lambda: profile.exists() and self.held(profile) == 70, "a checkpoint")
        self.assertRaises(OSError, (disk / "filler").write_bytes, bytes(1 << 20))
        self.assertIn("No space left", self.finish(job, status=3)[1])
        self.assertEqual(self.held(profile), 70)
        self.assertEqual({path.name for path in disk.iterdir()}, {"out.ddmem", "filler"})

    def test_a_daemon_goes_on_and_saves_once_there_is_room(self):
        disk = self.mount_tmpfs("disk", "256k")
        daemon = self.serve(profile=disk / "out.ddmem")
        self.assertRaises(OSError, (disk / "filler").write_bytes, bytes(1 << 20))
        self.start_puppet("hold 1 70 say ready wait", env=self.preload())
        self.assertIn("No space left", daemon.stderr.readline())
        (disk / "filler").unlink()
        self.assertIn("was not saved", self.end(daemon))
        self.assertEqual(self.held(disk / "out.ddmem"), 70)


class Cgroups(OpenCase):
    LIMIT = 200 << 20

    def setUp(self):
        """Makes a limited memory cgroup beneath our own. Under cgroup v2, ours must offer the controller."""
        super().setUp()
        groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        if "memory" in groups:
            parent, limit, swap = f"memory/{groups['memory']}", "memory.limit_in_bytes", "memory.swappiness"
        else:
            parent, limit, swap = f"./{groups['']}", "memory.max", "memory.swap.max"
        self.group = Path("/sys/fs/cgroup", parent, f"ddmem-test-{os.getpid()}")
        self.group.mkdir()
        self.addCleanup(self.remove_group)
        (self.group / limit).write_text(str(self.LIMIT))
        (self.group / swap).write_text("0")
        self.inside = ("sh", "-c", f'echo $$ >{self.group}/cgroup.procs && exec "$@"', "sh")

    def members(self):
        return [int(pid) for pid in (self.group / "cgroup.procs").read_text().split()]

    def remove_group(self):
        self.until(lambda: not self.members(), "the cgroup to empty")
        self.group.rmdir()

    def test_the_oom_killer_leaves_a_whole_profile_and_is_named(self):
        result = self.execute(*self.inside, DDMEM, "-o", self.profile, self.puppet, "grow", 0)
        self.assertEqual(result.status, -signal.SIGKILL)
        self.assertIn("out-of-memory (OOM) killer", result.stderr)
        self.assertGreater(self.held(self.profile), self.LIMIT / 2)
        self.assert_complete(self.profile)

    def test_a_kill_of_the_whole_cgroup_leaves_a_recent_checkpoint(self):
        job = self.start_puppet("hold 40000 4000 say ready wait",
                                prefix=(*self.inside, DDMEM, "-o", self.profile))
        self.until(lambda: self.profile.exists() and self.held(self.profile) > self.LIMIT / 2, "a checkpoint")
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in self.members():
                os.kill(pid, number)
        job.wait()
        self.assertGreater(self.held(self.profile), self.LIMIT / 2)
        self.assertIn("partial checkpoint", self.report(self.profile))


class Servers(OpenCase):
    def redis(self, *words):
        return self.execute("redis-cli", "-s", "redis.sock", *words).stdout

    def exercise_redis(self, *prefix, env=None):
        server = self.start(*prefix, "redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                            "--logfile", "redis.log", "--dbfilename", f"{self.socket}.rdb", env=env)
        self.until(lambda: self.redis("ping") == "PONG\n", "Redis")
        before = self.json(self.snapshot())["totals"]["live-bytes"]
        self.output("redis-benchmark", "-s", "redis.sock", "-q", "-t", "lpush", "-n", 20000, "-d", 1000, "-P",
                    20)
        self.redis("bgsave")
        self.until(lambda: "rdb_bgsave_in_progress:0" in self.redis("info"), "BGSAVE")
        self.assertIn("rdb_last_bgsave_status:ok", self.redis("info"))
        growth = self.json(self.snapshot(), "--running")["totals"]["live-bytes"] - before
        self.assertAlmostEqual(growth, 20000 * 1000, delta=3e6)
        self.redis("shutdown")
        self.finish(server)

    def check_redis(self):
        processes = self.json(self.await_final(self.profile))["processes"]
        self.assertEqual([(process["forked"], process["exit-code"]) for process in processes],
                         [(False, 0), (True, 0)])
        self.assert_complete(self.profile)

    def test_redis_under_ddmem(self):
        self.exercise_redis(DDMEM, "--socket", self.socket, "-o", self.profile)
        self.check_redis()

    def test_redis_with_serve(self):
        daemon = self.serve()
        self.exercise_redis(env=self.preload())
        self.end(daemon)
        self.check_redis()

    def test_redis_preloaded(self):
        self.exercise_redis(env=self.preload(DD_MEMPROF_OUTPUT=self.profile))
        self.check_redis()

    def ask_nginx(self):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.dir / "http.sock"))
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.makefile("rb").read()

    def test_nginx_as_root_has_all_its_workers_profiled(self):
        nobody = pwd.getpwnam("nobody")
        temporary = "".join(f"{kind}_temp_path {kind};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.dir / "nginx.conf").write_text(
            "user nobody nogroup; worker_processes 4; pid nginx.pid; error_log error.log; events {}"
            f"http {{ access_log off; {temporary}"
            f"server {{ listen unix:{self.dir}/http.sock; return 200 fine; }} }}")
        job = self.start(DDMEM, "--wait", "-o", self.profile, "nginx", "-p", self.dir, "-c", "nginx.conf",
                         "-e", "error.log")
        pid_file = self.dir / "nginx.pid"
        master = int(self.until(lambda: pid_file.exists() and pid_file.read_text(), "nginx"))
        try:
            self.until(lambda: [os.stat(f"/proc/{pid}/task").st_uid for pid in children_of(master)]
                       == [nobody.pw_uid] * 4, "four workers")
            workers = children_of(master)
            self.assertTrue(self.ask_nginx().endswith(b"fine"))
        finally:
            os.kill(master, signal.SIGQUIT)
        self.finish(job)
        allocs = {process["pid"]: process["totals"]["allocs"]
                  for process in self.json(self.profile)["processes"]}
        self.assertTrue(all(allocs[worker] for worker in workers))
        self.assert_complete(self.profile)
