"""Lay a summary out as text, Markdown, HTML or a table."""

import re
from collections.abc import Iterable
from html import escape

import pandas as pd

from ._summary import Summary

_COMPARISON = "Upper bounds, for comparison only"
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
    return "\n".join(
        [
            summary.claim,
            summary.selection,
            *summary.remarks,
            f"Method: {summary.method}.",
            f"Assumptions: {' '.join(summary.assumptions)}",
            *(f"Note: {note}" for note in summary.notes),
        ]
    )


def as_markdown(summary: Summary, heading_level: int) -> str:
    """Return a section for a model card."""

    def table(header: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
        lines = [f"| {_literal(label)} | {_literal(text)} |" for label, text in (header, *rows)]
        return "\n".join([lines[0], "|---|---|", *lines[1:]])

    def bullets(title: str, items: tuple[str, ...]) -> list[str]:
        return [f"**{title}**", "\n".join(f"- {_literal(item)}" for item in items)] if items else []

    blocks = [
        f"{'#' * heading_level} Certified performance",
        f"**{_literal(summary.claim)}**",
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
        f"<p>{escape(' '.join([summary.selection, *summary.remarks]))}</p>",
        *(f"<p><em>Note: {escape(note)}</em></p>" for note in summary.notes),
        f'<p style="margin-bottom:0">Assumptions:</p><ul style="margin-top:0">{assumptions}</ul>',
        folded("Details", table(summary.facts)),
        folded(_COMPARISON, f"<p>{_ONLY_ONE}</p>{table(summary.comparison)}"),
    ]
    # The classes stop MathJax from reading dollar signs in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{"".join(parts)}</div>'


def as_frame(summary: Summary) -> pd.DataFrame:
    """Return every line of the summary as a row."""
    rows = [
        ("claim", "Claim", summary.claim),
        ("claim", "Selection", summary.selection),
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
