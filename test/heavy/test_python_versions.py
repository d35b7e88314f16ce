"""Python frames with NumPy, and on conda-forge's interpreters. Needs micromamba."""
import subprocess

import python_cases
from harness import BUILD


def conda_python(name, *packages):
    """Installs it in the build folder, once."""
    prefix = BUILD / "conda" / name
    if not (prefix / "installed").exists():
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c",
                        "conda-forge", *packages], check=True, timeout=900)
        (prefix / "installed").touch()
    return prefix / "bin/python"


class Distribution(python_cases.WithNumpy, python_cases.PythonCase):
    pass


class Python312(python_cases.EveryVersion, python_cases.PythonCase):
    @classmethod
    def setUpClass(cls):
        cls.python = conda_python("python3.12", "python=3.12")


class Python313(python_cases.EveryVersion, python_cases.PythonCase):
    @classmethod
    def setUpClass(cls):
        cls.python = conda_python("python3.13", "python=3.13")


class Python314(python_cases.EveryVersion, python_cases.WithNumpy, python_cases.PythonCase):
    @classmethod
    def setUpClass(cls):
        cls.python = conda_python("python3.14", "python=3.14", "numpy")
