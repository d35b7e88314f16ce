"""A job that goes from aarch64 programs to armhf ones, and back."""
import shutil

from daemon_case import DaemonCase
from harness import BUILD, DDMEM, LIBRARY, needs_real_kernel, not_on

ARMHF_LIBC = "/usr/arm-linux-gnueabihf/lib"  # the cross compiler's


@not_on("armhf", because="a 32-bit kernel runs no 64-bit program")
@needs_real_kernel("exec between word sizes")
class MixedWordSizes(DaemonCase):
    def test_there_and_back_by_every_call(self):
        wide = self.compile("word_sizes.c", name="wide")
        narrow = self.compile("word_sizes.c", f"-Wl,-rpath={ARMHF_LIBC},-I{ARMHF_LIBC}/ld-linux-armhf.so.3",
                              name="narrow", compiler="arm-linux-gnueabihf-gcc")
        self.dir.chmod(0o755)
        for folder, files in (("aarch64-linux-gnu", (DDMEM, LIBRARY)),
                              ("arm-linux-gnueabihf", (BUILD.parent / "armhf/libddmem.so",))):
            (self.dir / folder).mkdir()
            for file in files:
                shutil.copy(file, self.dir / folder)

        result = self.execute("aarch64-linux-gnu/ddmem", "-q", "-o", self.profile, "--startup-wait-ms", 60000,
                              wide, "exec", narrow, "spawn", wide, "spawn", narrow, "exec",
                              wide, "system", f"{narrow} system {wide}")
        self.assertEqual((result.status, result.stderr), (0, ""))
        self.assertEqual(self.held(self.profile), 4 * 8000 + 3 * 4000)
        self.assert_complete(self.profile)
