"""The command ``sklearn-ddwub``, which verifies a certificate, prints it, and gates a release."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .certificate import Certificate
from .exceptions import NotCertifiedError

_FORMATS: dict[str, Callable[[Certificate], str]] = {
    "text": str,
    "markdown": Certificate.to_markdown,
    "html": Certificate.to_html,
}
_OPTIONS = ("delta", "subgroups", "allow_qualified")
_PASSED, _FAILED, _UNUSABLE = range(3)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = _parser()
    given = parser.parse_args(argv)
    conditions = dict(given.require)
    options = {name: value for name, value in vars(given).items() if name in _OPTIONS}
    if len(conditions) < len(given.require):
        parser.error("--require names a score twice")
    if options and not conditions:
        parser.error("--delta, --subgroups and --allow-qualified need a --require")

    try:
        certificate = Certificate.from_json(given.file.read_bytes())
        verdict = _verdict(certificate, conditions, options)
        report = _FORMATS[given.format](certificate)
    except (OSError, ValueError) as error:
        print(f"{parser.prog}: {given.file}: {error}", file=sys.stderr)
        return _UNUSABLE
    try:
        print(report, flush=True)
    except BrokenPipeError:  # as into `head`; Python flushes once more when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if verdict:
        print(verdict, file=sys.stderr)
    return _FAILED if verdict else _PASSED


def _verdict(certificate: Certificate, conditions: dict[str, float], options: Any) -> str | None:
    """Verify the certificate, and say why it fails the conditions, if it does."""
    if not conditions:
        certificate.verify()
        return None
    try:
        certificate.require(conditions, **options)
    except NotCertifiedError as error:
        return str(error)
    return None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sklearn-ddwub",
        description="Verify a certificate, print it, and check that it meets your conditions.",
        epilog="The exit status is 0 if all is well, 1 if a condition fails, and 2 if the file or "
        "the arguments are unusable.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="what Certificate.to_json() wrote")
    parser.add_argument("--format", choices=_FORMATS, default="text", help="by default, text")
    parser.add_argument(
        "--require",
        action="append",
        default=[],
        type=_condition,
        metavar="NAME=VALUE",
        help="the least value of a score, such as roc_auc=0.85, or a gain to exceed, such as "
        "gain=0; errors are negated; may be repeated",
    )
    parser.add_argument("--delta", type=float, help="the largest delta allowed; by default 0.05")
    parser.add_argument(
        "--subgroups", action="store_true", help="each subgroup must meet the conditions too"
    )
    parser.add_argument(
        "--allow-qualified",
        action="store_true",
        help="accept claims that are approximate, have a scope, or whose cap was reached",
    )
    return parser


def _condition(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name.strip(), float(value if name else "")
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected NAME=VALUE, such as accuracy=0.9; got {text!r}"
        ) from None


if __name__ == "__main__":
    sys.exit(main())
