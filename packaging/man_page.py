"""Usage: man_page.py TEMPLATE DOC_FOLDER DDMEM...

Prints the man page: the template, filled from the --help of each command. DDMEM... runs the program.
"""
import re
import subprocess
import sys
from pathlib import Path

OPTION = re.compile(r"^(?:  (-\w), | {6})(--[\w-]+)(?: (\S+))?((?:.*\n)(?: {8,}.*\n)*)", re.M)
Option = tuple[str, str, str, str]  # letter, name, value, description


def escape(text: str) -> str:
    for plain, escaped in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("^", r"\(ha"), ("~", r"\(ti")):
        text = text.replace(plain, escaped)
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def option_entry(option: Option) -> str:
    letter, name, value, description = option
    flags = ", ".join(rf"\fB{escape(flag)}\fR" for flag in (letter, name) if flag)
    operand = rf" \fI{escape(value)}\fR" if value else ""
    return f".TP\n{flags}{operand}\n{escape(' '.join(description.split()))}"


def command_section(name: str, help_text: str, earlier: dict[str, list[Option]]) -> str:
    """Adds the command's options to `earlier`."""
    head, listing, examples = re.split(r"\n\n(?:Options|Examples):\n", help_text)
    usage, *about = head.removeprefix("Usage: ").split("\n\n")
    options = [option for option in OPTION.findall(listing + "\n") if option[1] != "--help"]
    twin = next((other for other, theirs in earlier.items() if theirs == options), None)
    earlier[name] = options

    lines = [f".SS ddmem {name}", rf"\fB{escape(usage)}\fR"]
    lines += [f".PP\n{escape(paragraph)}" for paragraph in about]
    lines += [f".PP\nIt has the options of\n.BR {twin} ."] if twin else map(option_entry, options)
    return "\n".join([*lines, ".PP", "Examples:", ".PP", ".EX", escape(examples.rstrip()), ".EE"])


def main(template: str, doc_folder: str, *program: str) -> None:
    def ask(*arguments: str) -> str:
        return subprocess.check_output([*program, *arguments], text=True)

    names = re.findall(r"^  (\w+)  +[A-Z]", ask("--help"), re.M)
    earlier: dict[str, list[Option]] = {}
    fields = {
        "VERSION": ask("--version").strip(),
        "DOC_FOLDER": escape(doc_folder),
        "COMMANDS": "\n".join(command_section(name, ask(name, "--help"), earlier) for name in names),
    }
    page = Path(template).read_text()
    for name, text in fields.items():
        page = page.replace(f"@{name}@", text)
    print(page, end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
