"""Has `ddmem bench` judge this build of ddmem against that of another commit."""
import shlex
import subprocess
import sys
from pathlib import Path

from workloads import Workload

ROOT = Path(__file__).resolve().parents[2]


def build_commit(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", ROOT, "archive", "--end-of-options", commit],
                             check=True, stdout=subprocess.PIPE).stdout
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], check=True, input=archive)
    subprocess.run([folder / "scripts/run", "--version"], check=True, stdout=subprocess.DEVNULL)
    return folder / "build/ddmem"


def judge_against(commit: str, ddmem: Path, workloads: dict[str, Workload], flags: list[str], runs: int,
                  scratch: Path) -> int:
    """Prints one Markdown comment, and returns the status of `ddmem bench`."""
    try:
        baseline = build_commit(commit, scratch / "baseline")
    except subprocess.CalledProcessError:
        print(f"bench: cannot build {commit}", file=sys.stderr)
        return 2
    command = [str(ddmem), "bench", "--metric", "wall-time,cpu-time,resident-bytes", "--runs", str(runs),
               "--format", "markdown"]
    for name, workload in workloads.items():
        settings = "".join(f"{key}={shlex.quote(value)} " for key, value in workload.env.items())
        arguments = ["-o", str(scratch / "profile.ddmem"), *flags, "--", *workload.command]
        command += ["--scenario", name, "--baseline", settings + shlex.join([str(baseline), *arguments]),
                    "--candidate", settings + shlex.join([str(ddmem), *arguments])]
    return subprocess.run(command).returncode
