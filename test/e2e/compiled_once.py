"""For modules in which many tests run one program."""
import tempfile
from pathlib import Path

FOLDER = tempfile.TemporaryDirectory(prefix="ddmem-test-")


def compiled_once(case, source, *flags, name=None):
    """As Case.compile(), but the first result for each name serves the whole run."""
    binary = Path(FOLDER.name).resolve() / (name or Path(source).stem)
    return binary if binary.exists() else case.compile(source, *flags, name=binary)
