"""Lay a certificate's summary out as text, Markdown, HTML or a table."""

import re
from collections.abc import Iterable
from html import escape
from itertools import pairwise

import pandas as pd

from ._report import Summary

_COMPARISON = "Upper bounds on the loss, for comparison only"
_ONLY_ONE = "Only the method chosen beforehand is the guarantee; the smallest of these is not."
# Colours are inherited, so that it reads on light and dark pages alike.
_BOX = (
    "max-width:52em;border:1px solid #8886;border-left:4px solid #2a7ab0;border-radius:4px;"
    "padding:.2em 1em .6em;line-height:1.45;overflow-wrap:anywhere"
)
_TABLE = "margin:.4em 0;table-layout:auto;font:inherit;color:inherit"
_CELL = "text-align:left;vertical-align:top;padding:.15em 1em .15em 0"


def as_text(summary: Summary) -> str:
    """Return a few sentences, the claim on the first line."""
    widths = [max(map(len, column)) for column in zip(*summary.claims, strict=True)]
    table = [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in summary.claims]
    return "\n".join(
        [
            summary.claim,
            *filter(None, (summary.gain, summary.together)),
            *table,
            summary.selection,
            *summary.remarks,
            f"Method: {summary.method}.",
            f"Assumptions: {' '.join(summary.assumptions)}",
            *(f"Note: {note}" for note in summary.notes),
        ]
    )


def as_markdown(summary: Summary, heading_level: int) -> str:
    """Return a section for a model card."""

    def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
        lines = [f"| {' | '.join(map(_literal, row))} |" for row in (header, *rows)]
        return "\n".join([lines[0], f"|{'---|' * len(header)}", *lines[1:]])

    def bullets(title: str, items: tuple[str, ...]) -> list[str]:
        return [f"**{title}**", "\n".join(f"- {_literal(item)}" for item in items)] if items else []

    blocks = [
        f"{'#' * heading_level} Certified performance",
        f"**{_literal(summary.claim)}**",
        *map(_literal, filter(None, (summary.gain, summary.together))),
        *([table(summary.claims[0], summary.claims[1:])] if summary.claims else []),
        _literal(" ".join([summary.selection, *summary.remarks])),
        *bullets("Notes from the author", summary.notes),
        table(("Item", "Value"), summary.facts),
        *bullets("Assumptions", summary.assumptions),
        f"**{_COMPARISON}**",
        _ONLY_ONE,
        table(("Method", "Upper bound"), summary.comparison),
    ]
    return "\n\n".join(blocks) + "\n"


def as_html(summary: Summary) -> str:
    """Return a box for a notebook, with the details folded away."""

    def table(rows: Iterable[tuple[str, str]]) -> str:
        cells = "".join(
            f'<tr><th style="{_CELL};white-space:nowrap">{escape(label)}</th>'
            f'<td style="{_CELL}">{escape(text)}</td></tr>'
            for label, text in rows
        )
        return f'<table style="{_TABLE}">{cells}</table>'

    def folded(title: str, body: str) -> str:
        return f'<details><summary style="cursor:pointer">{title}</summary>{body}</details>'

    assumptions = "".join(f"<li>{escape(item)}</li>" for item in summary.assumptions)
    parts = [
        f"<p><strong>{escape(summary.claim)}</strong></p>",
        *(f"<p>{escape(text)}</p>" for text in (summary.gain, summary.together) if text),
        _claims_as_html(summary.claims) if summary.claims else "",
        f"<p>{escape(' '.join([summary.selection, *summary.remarks]))}</p>",
        *(f"<p><em>Note: {escape(note)}</em></p>" for note in summary.notes),
        f'<p style="margin-bottom:0">Assumptions:</p><ul style="margin-top:0">{assumptions}</ul>',
        folded("Details", table(summary.facts)),
        folded(_COMPARISON, f"<p>{_ONLY_ONE}</p>{table(summary.comparison)}"),
    ]
    # The classes stop MathJax from reading dollar signs in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{"".join(parts)}</div>'


def _claims_as_html(rows: tuple[tuple[str, ...], ...]) -> str:
    def line(row: tuple[str, ...], tag: str, style: str = "") -> str:
        # Only the names may wrap; the last three columns are numbers.
        styles = [f"{_CELL};min-width:8em"] * (len(row) - 3)
        styles += [f"{_CELL};text-align:right;white-space:nowrap"] * 3
        cells = (
            f'<{tag} style="{own}">{escape(text)}</{tag}>'
            for own, text in zip(styles, row, strict=True)
        )
        return f'<tr style="{style}">{"".join(cells)}</tr>'

    # A rule starts each measure.
    body = (
        line(row, "td", "border-top:1px solid #8884" if not above[0].startswith(row[0]) else "")
        for above, row in pairwise(rows)
    )
    return (
        f'<table style="{_TABLE};border-collapse:collapse"><thead>{line(rows[0], "th")}</thead>'
        f"<tbody>{''.join(body)}</tbody></table>"
    )


def as_frame(summary: Summary) -> pd.DataFrame:
    """Return every line of the summary as a row."""
    rows = [
        ("claim", "Claim", summary.claim),
        *([("claim", "Gain", summary.gain)] if summary.gain else []),
        ("claim", "Selection", summary.selection),
        *(
            ("claims", f"Claim {i}", "; ".join(map("{}: {}".format, summary.claims[0], row)))
            for i, row in enumerate(summary.claims[1:])
        ),
        *(("facts", label, text) for label, text in summary.facts),
        *(("comparison", label, text) for label, text in summary.comparison),
    ]
    for section in ("remarks", "assumptions", "notes"):
        rows += [(section, str(i), text) for i, text in enumerate(getattr(summary, section), 1)]
    frame = pd.DataFrame(rows, columns=["section", "item", "value"])
    return frame.assign(number=frame["item"].map(summary.numbers)).set_index(["section", "item"])


def _literal(text: str) -> str:
    """Escape what Markdown, its tables, its mathematics or inline HTML would act on."""
    text = re.sub(r"[\\`*_\[\]<>|&~${}]|(?<=\w):(?=//)", r"\\\g<0>", " ".join(text.split()))
    # These start a heading, a list or a rule, but only at the start of a line.
    return re.sub(r"^(\d*)([#+=-]|[.)](?= |$))", r"\1\\\2", text)
