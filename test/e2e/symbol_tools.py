"""Runs the symbolizer on its own, and the tools that it is compared with."""
import os
import re

from harness import BUILD, Case

RESOLVE = BUILD / "test/unit/symbols/resolve"
RESOLVE_JIT = BUILD / "test/unit/symbols/resolve_jit"


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


class SymbolCase(Case):
    """A frame is (function, file, line), and each address has a list of them, innermost first."""

    def build_id(self, binary):
        found = re.search(r"Build ID: (\w+)", self.output("readelf", "-n", binary))
        return found[1] if found else ""

    def resolve(self, binary, addresses, *debug_dirs, build_id=None, env=None):
        text = self.output(RESOLVE, binary, self.build_id(binary) if build_id is None else build_id,
                           *debug_dirs, input=as_input(addresses),
                           env={"XDG_CACHE_HOME": self.dir / "cache", **(env or {})})
        rows = [line.split("\t") for line in text.splitlines()]
        return [list(zip(row[0::3], row[1::3], map(int, row[2::3]))) for row in rows]

    def functions(self, binary, *flags):
        """From nm: each symbol's addresses."""
        rows = [line.split() for line in self.output("nm", "-S", *flags, binary).splitlines()]
        return {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
                for row in rows if len(row) == 4 and row[2] in "tTwW"}

    def calls(self, binary):
        """An address inside each call instruction, which is what a stack gives."""
        listing = self.output("objdump", "-d", "-j", ".text", "--no-show-raw-insn", binary)
        # ARM's helpers for division have several names each.
        sized = {at for name, span in self.functions(binary).items()
                 if not name.startswith(("_start", "__aeabi_")) for at in span}
        found = [int(at, 16) + 1 for at in re.findall(r"^ *(\w+):\s+(?:callq?|blr?|blx)\s", listing, re.M)]
        return [address for address in found if address in sized]

    def addr2line(self, binary, addresses, tool="addr2line"):
        text = self.output(tool, "-a", "-i", "-f", "-e", binary, input=as_input(addresses))
        text = re.sub(r"(\.(cold|(isra|part|constprop|lto_priv|llvm)\.\d+))+$", "", text, flags=re.M)
        blocks = [block.splitlines() for block in re.split(r"^0x\w+\n", text, flags=re.M)[1:]]
        names = iter(self.output("c++filt", "--no-verbose", input="".join(
            name + "\n" for block in blocks for name in block[0::2])).splitlines())

        def frame(place):
            file, line = place.split(" (discriminator")[0].rsplit(":", 1)
            file = "" if file in ("??", "") else os.path.normpath(file)
            return next(names), file, int(line.replace("?", "0"))
        return [[frame(place) for place in block[1::2]] for block in blocks]

    def assert_agrees(self, binary, addresses, tool="addr2line"):
        """Returns the frames, all of which agree with the tool's."""
        found = self.resolve(binary, addresses)
        self.assertEqual(len(found), len(addresses))
        for address, ours, theirs in zip(addresses, found, self.addr2line(binary, addresses, tool)):
            self.assertEqual([frame[1:] for frame in ours], [frame[1:] for frame in theirs], hex(address))
            for depth, (own, other) in enumerate(zip(ours, theirs)):
                # Where DWARF has no linkage name, addr2line names the innermost frame after the symbol
                # around it, even if it is inlined; and gives the others their bare name, where ours is full.
                if own[0] != other[0] and len(ours) > 1 and depth in (0, len(ours) - 1):
                    self.assertIn(other[0].split("<")[0], ours[-1][0], hex(address))
                else:
                    self.assertEqual(own[0], other[0], hex(address))
        return found


class RecordedCase(SymbolCase):
    def assert_lines_agree(self, program, function):
        """Every stack has the lines that addr2line gives for the offsets in a stripped copy's stacks."""
        copy = program.parent / "stripped" / program.name
        copy.parent.mkdir()
        self.output("strip", program, "-o", copy)

        def stacks(binary):
            # The same arguments for both, since the programs allocate by them.
            result = self.record("bash", "-c", f"exec -a program {binary}",
                                 env={"XDG_CACHE_HOME": binary.parent / "cache"})
            found = [[frame for frame in site["stack"] if frame["module"] == str(binary)]
                     for site in self.json(result)["callsites"]]
            return [stack for stack in found if stack]

        offsets = [[int(frame["function"].split("+")[1], 16) for frame in stack] for stack in stacks(copy)]
        distinct = sorted({offset for stack in offsets for offset in stack})
        places = dict(zip(distinct, self.addr2line(program, distinct)))
        named = stacks(program)
        self.assertEqual({tuple((frame["file"], frame["line"]) for frame in stack if frame["line"])
                          for stack in named},
                         {tuple(frame[1:] for offset in stack for frame in places[offset] if frame[2])
                          for stack in offsets})
        self.assertTrue(any(function in frame["function"] for stack in named for frame in stack))
