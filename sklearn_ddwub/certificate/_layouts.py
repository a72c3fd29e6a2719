"""Lay a certificate's summary out as text, Markdown, HTML or a table."""

import re
from collections.abc import Iterable
from html import escape

import pandas as pd

from ._report import Item, Summary

_FOR_COMPARISON = (
    "For comparison only. The method chosen beforehand is the guarantee; the best of these is not."
)
# Colours are inherited, so that it reads on light and dark pages alike.
_BOX = (
    "max-width:52em;border:1px solid #8886;border-left:4px solid #2a7ab0;border-radius:4px;"
    "padding:.2em 1em .6em;line-height:1.45;overflow-wrap:anywhere"
)
_TABLE = "margin:.4em 0;table-layout:auto;font:inherit;color:inherit"
_CELL = "text-align:left;vertical-align:top;padding:.15em 1em .15em 0"


def as_text(summary: Summary) -> str:
    """Return a few sentences, the claim on the first line and the method on the last."""
    widths = [max(map(len, column)) for column in zip(*summary.claims, strict=True)]
    table = [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in summary.claims]
    return "\n".join(
        [
            summary.claim,
            *filter(None, (summary.gain, summary.together)),
            *table,
            summary.selection,
            *summary.remarks,
            *filter(None, [summary.wide]),
            *(f"  - {line}" for line in summary.forecasts),
            *filter(None, [summary.alternative]),
            f"Assumptions: {' '.join(summary.assumptions)}",
            *(f"Note: {note}" for note in summary.notes),
            f"Method: {summary.method}.",
        ]
    )


def as_markdown(summary: Summary, heading_level: int) -> str:
    """Return a section for a model card."""
    if heading_level not in range(1, 7):
        raise ValueError(f"heading_level must be from 1 to 6; got {heading_level!r}.")

    def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
        lines = [f"| {' | '.join(map(_literal, row))} |" for row in (header, *rows)]
        return "\n".join([lines[0], f"|{'---|' * len(header)}", *lines[1:]])

    def bullets(title: str, items: tuple[str, ...]) -> list[str]:
        return [title, "\n".join(f"- {_literal(item)}" for item in items)] if items else []

    blocks = [
        f"{'#' * heading_level} Certified performance",
        f"**{_literal(summary.claim)}**",
        *map(_literal, filter(None, (summary.gain, summary.together))),
        *([table(summary.claims[0], summary.claims[1:])] if summary.claims else []),
        _literal(" ".join([summary.selection, *summary.remarks])),
        *bullets(_literal(summary.wide), summary.forecasts),
        *map(_literal, filter(None, [summary.alternative])),
        *bullets("**Notes from the author**", summary.notes),
        table(("Item", "Value"), _texts(summary.results)),
        *bullets("**Assumptions**", summary.assumptions),
        "**How it was computed**",
        table(("Item", "Value"), _texts(summary.details)),
        f"**{_literal(summary.comparison_title)}**",
        _FOR_COMPARISON,
        table(("Method", "Bound", "What it does"), _compared(summary)),
    ]
    return "\n\n".join(blocks) + "\n"


def as_html(summary: Summary) -> str:
    """Return a box for a notebook, with the details folded away."""

    def line(*texts: str) -> str:
        label, *brief, last = map(escape, texts)
        unbroken = f'style="{_CELL};white-space:nowrap"'
        cells = "".join(f"<td {unbroken}>{text}</td>" for text in brief)
        return f'<tr><th {unbroken}>{label}</th>{cells}<td style="{_CELL}">{last}</td></tr>'

    def table(rows: Iterable[tuple[str, ...]]) -> str:
        return f'<table style="{_TABLE}">{"".join(line(*row) for row in rows)}</table>'

    def folded(title: str, body: str) -> str:
        return f'<details><summary style="cursor:pointer">{escape(title)}</summary>{body}</details>'

    def bullets(title: str, items: tuple[str, ...]) -> str:
        lines = "".join(f"<li>{escape(item)}</li>" for item in items)
        return (
            f'<p style="margin-bottom:0">{escape(title)}</p><ul style="margin-top:0">{lines}</ul>'
        )

    parts = [
        f"<p><strong>{escape(summary.claim)}</strong></p>",
        *(f"<p>{escape(text)}</p>" for text in (summary.gain, summary.together) if text),
        _claims_as_html(summary.claims, summary.is_overall) if summary.claims else "",
        f"<p>{escape(' '.join([summary.selection, *summary.remarks]))}</p>",
        bullets(summary.wide, summary.forecasts) if summary.forecasts else "",
        f"<p>{escape(summary.alternative)}</p>" if summary.alternative else "",
        *(f"<p><em>Note: {escape(note)}</em></p>" for note in summary.notes),
        bullets("Assumptions:", summary.assumptions),
        folded("Results", table(_texts(summary.results))),
        folded("How it was computed", table(_texts(summary.details))),
        folded(summary.comparison_title, f"<p>{_FOR_COMPARISON}</p>{table(_compared(summary))}"),
    ]
    # The classes stop MathJax from reading dollar signs in a name as mathematics.
    box = f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{"".join(parts)}</div>'
    # Saved as a file, it has no page around it to declare an encoding.
    return box.encode("ascii", "xmlcharrefreplace").decode()


def _claims_as_html(rows: tuple[tuple[str, ...], ...], is_overall: tuple[bool, ...]) -> str:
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
        line(row, "td", "border-top:1px solid #8884" if is_first else "")
        for row, is_first in zip(rows[1:], is_overall, strict=True)
    )
    return (
        f'<table style="{_TABLE};border-collapse:collapse"><thead>{line(rows[0], "th")}</thead>'
        f"<tbody>{''.join(body)}</tbody></table>"
    )


def as_frame(summary: Summary) -> pd.DataFrame:
    """Return every line of the summary as a row."""

    def numbered(lines: Iterable[str]) -> list[Item]:
        return [Item(str(i), line) for i, line in enumerate(filter(None, lines), 1)]

    opening = {"Claim": summary.claim, "Gain": summary.gain, "Selection": summary.selection}
    claims = ("; ".join(map("{}: {}".format, summary.claims[0], row)) for row in summary.claims[1:])
    sections = {
        "claim": [Item(label, text) for label, text in opening.items() if text],
        "claims": [
            Item(f"Claim {i}", row, summary.claim_bounds[i]) for i, row in enumerate(claims)
        ],
        "facts": [*summary.results, *summary.details],
        "comparison": list(summary.comparison),
        "remarks": numbered(summary.remarks),
        "advice": numbered([summary.wide, *summary.forecasts, summary.alternative]),
        "assumptions": numbered(summary.assumptions),
        "notes": numbered(summary.notes),
    }
    rows = [(section, *item) for section, items in sections.items() for item in items]
    frame = pd.DataFrame(rows, columns=["section", "item", "value", "number"])
    return frame.set_index(["section", "item"])


def _texts(items: Iterable[Item]) -> list[tuple[str, str]]:
    return [(item.label, item.text) for item in items]


def _compared(summary: Summary) -> list[tuple[str, str, str]]:
    pairs = zip(summary.comparison, summary.explanations, strict=True)
    return [(item.label, item.text, explanation) for item, explanation in pairs]


def _literal(text: str) -> str:
    """Escape what Markdown, its tables, its mathematics or inline HTML would act on."""
    text = re.sub(r"[\\`*_\[\]<>|&~${}]|(?<=\w):(?=//)", r"\\\g<0>", " ".join(text.split()))
    # These start a heading, a list or a rule, but only at the start of a line.
    return re.sub(r"^(\d*)([#+=-]|[.)](?= |$))", r"\1\\\2", text)
