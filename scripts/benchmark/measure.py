"""Runs one command and measures it, with every process that it starts and waits for."""
import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LIMIT_SECONDS = 400
POLL_SECONDS = 0.002


class Failed(Exception):
    pass


@dataclass
class Timing:
    wall: float
    cpu: float
    file_bytes: int


@dataclass
class Memory:
    """Peak resident bytes of the largest process on each side; 0 if the run was too short to tell."""
    program: int = 0
    profiler: int = 0


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


@contextlib.contextmanager
def running(command: list[str], env: dict[str, str],
            folder: Path) -> Iterator[tuple["subprocess.Popen[bytes]", float]]:
    """Gives the process and when it began. The body waits for it, and it must have succeeded."""
    settings = {name: value for name, value in os.environ.items()
                if not name.startswith(("DD_MEMPROF_", "DEBUGINFOD_"))} | env
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        watchdog = threading.Timer(LIMIT_SECONDS, lambda: kill_group(process.pid))
        watchdog.daemon = True
        watchdog.start()
        start = time.perf_counter()
        process = subprocess.Popen(command, env=settings, cwd=folder, start_new_session=True, stderr=errors,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        try:
            yield process, start
        finally:
            watchdog.cancel()
            kill_group(process.pid)
        if process.returncode != 0:
            errors.seek(0)
            raise Failed(f"status {process.returncode}: {errors.read()[-400:].strip()}")


def time_once(command: list[str], env: dict[str, str], folder: Path) -> Timing:
    with running(command, env, folder) as (process, start):
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    size = sum(path.stat().st_size for path in folder.iterdir())
    return Timing(wall, usage.ru_utime + usage.ru_stime, size)


def note_peaks(pid: int, peaks: dict[int, tuple[str, int]]) -> None:
    with contextlib.suppress(OSError, KeyError):
        status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        peaks[pid] = status["Name"].strip(), int(status["VmHWM"].split()[0]) * 1024
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            note_peaks(int(child), peaks)


def memory_once(command: list[str], env: dict[str, str], folder: Path, own: tuple[str, ...]) -> Memory:
    """Polls the kernel's high-water marks, since wait4() gives only one for the whole tree."""
    peaks: dict[int, tuple[str, int]] = {}
    with running(command, env, folder) as (process, start):
        while process.poll() is None:
            note_peaks(process.pid, peaks)
            time.sleep(POLL_SECONDS)
    if time.perf_counter() - start < 20 * POLL_SECONDS:
        return Memory()
    return Memory(max((size for name, size in peaks.values() if not name.startswith(own)), default=0),
                  max((size for name, size in peaks.values() if name.startswith(own)), default=0))
