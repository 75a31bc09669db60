"""What all command lines share: dispatch, ``--json``, one-line errors and the exit status."""

import argparse
import importlib
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from golden.errors import InputError

MISMATCH = 1
BAD_INPUT = 2
INTERRUPTED = 130


@dataclass(frozen=True)
class Outcome:
    """A command's result: `text` for people, `data` for ``--json``, and whether a comparison failed."""

    text: str
    data: dict[str, Any]
    mismatch: bool = False


def positive(text: str) -> int:
    """A flag's value of 1 or more."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def fraction(text: str) -> float:
    """A flag's value between 0 and 1."""
    value = float(text)
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"{text} does not lie between 0 and 1")
    return value


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _refuse(cause: object) -> int:
    print("error:", " ".join(str(cause).splitlines()), file=sys.stderr)
    return BAD_INPUT


def run_command(
    prog: str,
    description: str | None,
    configure: Callable[[argparse.ArgumentParser], None],
    run: Callable[[argparse.Namespace], Outcome],
    argv: Sequence[str],
) -> int:
    """Parse `argv`, run one command, print its outcome and return the exit status."""
    parser = _Parser(prog=prog, description=description)
    configure(parser)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    try:
        args = parser.parse_args(argv)
        outcome = run(args)
    except InputError as error:
        return _refuse(error)
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else error)
    except KeyboardInterrupt:
        return INTERRUPTED
    print(json.dumps(outcome.data) if args.json else outcome.text)
    return MISMATCH if outcome.mismatch else 0


def dispatch(package: str, commands: Mapping[str, str], argv: Sequence[str]) -> int:
    """Run the subcommand that `argv` names; `commands` maps each name to its one-line summary.

    Subcommand NAME is the module ``PACKAGE.commands.NAME``, with ``configure(parser)`` and
    ``run(args)``. Only that module is imported, which keeps start-up short.
    """
    prog = f"python -m {package}"
    if argv and argv[0] in ("-h", "--help"):
        print(f"usage: {prog} COMMAND [--help]\n")
        print("\n".join(f"  {name:10}{summary}" for name, summary in commands.items()))
        return 0
    if not argv or argv[0] not in commands:
        return _refuse(f"{prog} needs one of these commands: {', '.join(commands)}")
    name = argv[0]
    module = importlib.import_module(f"{package}.commands.{name}")
    return run_command(f"{prog} {name}", commands[name], module.configure, module.run, argv[1:])
