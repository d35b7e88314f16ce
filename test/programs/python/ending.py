"""Ends while other threads allocate without the GIL, and while finalisers and a signal handler allocate."""
import ctypes
import signal
import sys
import threading
import time

helper = ctypes.CDLL(sys.argv[1])


class Late:
    def __del__(self, bytearray=bytearray):
        bytearray(3_000_000)


def call(depth):
    return sum(map(call, [depth - 1])) if depth else 0


sys.modules["late"] = Late()  # type: ignore
helper.allocate_in_signal_handler(signal.SIGUSR1)
signal.raise_signal(signal.SIGUSR1)
for _ in range(2):
    threading.Thread(target=helper.churn_for_ever, daemon=True).start()
while ctypes.c_int.in_dll(helper, "churners").value < 2:
    time.sleep(0.001)
call(50)
print("done")
