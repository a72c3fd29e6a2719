"""Find rows that lie on the line between two others of their class, as SMOTE makes them.

Seen from one row, two others that are in line with it lie in the same direction. So for each of a
few rows, the probes, we sort the rest of the class by direction, and look closely at the pair that
agrees best. Independent draws are in line only on a grid, where the spacing is a simple fraction,
or where columns are functions of each other, and then rows of the other classes are in line too.

A sampler rounds what it writes into a column of integers. If only such columns are there, we ask
whether a probe can be a rounded point between two of its nearest neighbours.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._tables import Floats, Indices, Mask, Table, spread

Integers = NDArray[np.int64]

_PROBES = 40
_SAMPLE = 256
_SURVEYED = 30_011
_NEIGHBOURS = 20
_PAIRS = 4
_MOST_CLASSES = 32
_MOST_COLUMNS = 32
_ROWS_IN_ALL_CLASSES = 6_000  # with a tenth more, a position must fit in _POSITION_BITS
_FEWEST_ROWS = 12
_FEWEST_LINES = 3
_FEWEST_ROUNDED_LINES = 5
_FEWEST_IN_A_PLANE = 8
# The fields of a key that sorts points by direction, from its highest bits to its lowest.
_FINE_BITS, _COARSE_BITS, _POSITION_BITS = 32, 18, 13
_FINE_STEPS_IN_A_COARSE_ONE = 2 ** (_FINE_BITS - _COARSE_BITS)
_BEYOND_EVERY_DIRECTION = 2**_FINE_BITS - 1
_OFFSETS_AT_ONCE = 2**13
_HUGE = 1e150  # its square still fits in a float
_DENOMINATORS = np.arange(2, 65)
_VIEWS = np.random.default_rng(0).normal(size=(_MOST_COLUMNS, 3))


def has_interpolated_rows(X: Table, labels: Indices, suspects: Mask | None) -> bool:
    """Tell whether rows, among the suspects if there are any, are in line with two others."""
    surveyed = spread(len(labels), _SURVEYED)
    found = labels[surveyed]
    sizes = np.bincount(found)
    classes = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    classes = classes[sizes[classes] >= _FEWEST_ROWS].tolist()
    most = max(500, _ROWS_IN_ALL_CLASSES // max(1, len(classes)))
    return any(
        _class_has_lines(X, labels == label, surveyed[found == label], suspects, most)
        for label in classes
    )


def _class_has_lines(
    X: Table, is_member: Mask, examples: Indices, suspects: Mask | None, most: int
) -> bool:
    examples = examples[spread(len(examples), _SAMPLE)]
    columns, steps = _columns_to_compare(X, examples)
    if len(columns) == 0:
        return False
    rows = _neighbourhood(X, is_member, examples, columns, most)
    points = X.numbers(rows, columns)
    keep = _distinct_and_finite(points)
    rows, points = rows[keep], points[keep]
    probes = np.arange(len(rows)) if suspects is None else np.flatnonzero(suspects[rows])
    if len(rows) < _FEWEST_ROWS or len(probes) == 0:
        return False

    # Two columns with a few digits each put some rows exactly in line by chance.
    count, fewest = _count_exact_lines, _FEWEST_LINES if len(columns) > 2 else _FEWEST_IN_A_PLANE
    if steps.any():
        count, fewest = _count_rounded_lines, _FEWEST_ROUNDED_LINES
    centre, scale = points.mean(axis=0), steps if steps.any() else points.std(axis=0)
    scale[scale == 0] = 1
    points = (points - centre) / scale
    probes = probes[spread(len(probes), _PROBES)]
    if (found := count(points, points[probes])) < fewest:
        return False
    others = np.flatnonzero(~is_member)
    outsiders = (X.numbers(others[spread(len(others), len(probes))], columns) - centre) / scale
    outsiders = outsiders[np.isfinite(outsiders).all(axis=1)]
    return len(outsiders) == 0 or found > 3 * count(points, outsiders)


def _columns_to_compare(X: Table, rows: Indices) -> tuple[Indices, Floats]:
    """Choose columns that are not rounded, or else some that are, and give their steps.

    Columns with few values are left out: samplers vote on those.
    """
    columns = X.fullest_columns(rows, 4 * _MOST_COLUMNS)
    ordered = np.sort(X.numbers(rows, columns), axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.diff(ordered, axis=0)
        usable = ((gaps > 0).sum(axis=0) >= 10) & np.isfinite(ordered[len(rows) * 9 // 10])
        columns, ordered, gaps = columns[usable], ordered[:, usable], gaps[:, usable]
        least = np.where(gaps > 0, gaps, np.inf).min(axis=0)
        steps = np.where(_are_whole(gaps / least, 0.02), least, 0)
        moderate = (least > 9e-4) & (least < 1e6)  # tiny and huge numbers look whole anyway
        if (decimal := _are_whole(ordered * 1e3, 1e-6) & moderate & (steps == 0)).any():
            for step in (1e-3, 1e-2, 1e-1, 1):
                steps[decimal & _are_whole(ordered / step, 1e-6)] = step
    for chosen, fewest in ((steps == 0, 2), (steps > 0, 4)):
        if chosen.sum() >= fewest:
            return columns[chosen][:_MOST_COLUMNS], steps[chosen][:_MOST_COLUMNS]
    return columns[:0], steps[:0]


def _are_whole(columns: Floats, tolerance: float) -> Mask:
    return ~np.asarray((np.abs(columns - np.rint(columns)) > tolerance).any(axis=0))


def _neighbourhood(
    X: Table, is_member: Mask, examples: Indices, columns: Indices, most: int
) -> Indices:
    """Keep one corner of a large class. A random sample would part the rows from their parents."""
    rows, size = None, int(np.count_nonzero(is_member))
    while size > 1.1 * most:
        sample = np.nan_to_num(X.numbers(examples, columns)).clip(-_HUGE, _HUGE)
        widest = int(sample.std(axis=0).argmax())
        share = max(most / size, 1 / 8)
        cut = np.sort(sample[:, widest])[int((1 - share) * (len(sample) - 1))]
        if rows is None and size > len(X) / 4:  # reading a whole column beats picking from it
            inside = np.flatnonzero(is_member & _exceeds(X.column(columns[widest]), cut))
        else:
            rows = np.flatnonzero(is_member) if rows is None else rows
            inside = rows.compress(_exceeds(X.column(columns[widest], rows), cut))
        if not _FEWEST_ROWS <= len(inside) < 0.95 * size:
            break
        rows, size, examples = inside, len(inside), inside[spread(len(inside), _SAMPLE)]
    rows = np.flatnonzero(is_member) if rows is None else rows
    return rows[spread(size, int(1.1 * most))]


def _exceeds(values: NDArray[Any], cut: float) -> Mask:
    """Compare a column that held numbers in a sample, though text may turn up elsewhere."""
    return (pd.to_numeric(values, errors="coerce") if values.dtype == object else values) > cut


def _distinct_and_finite(points: Floats) -> Mask:
    with np.errstate(invalid="ignore", over="ignore"):
        key = (points * _VIEWS[: points.shape[1], 0]).sum(axis=1)
    keep = np.zeros(len(points), bool)
    keep[np.unique(key, return_index=True)[1]] = True
    return keep & (np.abs(key) < _HUGE)


def _count_exact_lines(points: Floats, probes: Floats) -> int:
    """Count the directions of lines that join a probe and two of the points."""
    triples = np.concatenate([probes[:, None], points[_best_aligned(points, probes)]], axis=1)
    sides = np.linalg.norm(triples - np.roll(triples, 1, axis=1), axis=2)
    # Side i joins the corners i - 1 and i, so the middle row faces the longest side.
    longest, each = sides.argmax(axis=1), np.arange(len(triples))
    start, end, middle = (triples[each, (longest + shift) % 3] for shift in (-1, 0, 1))
    short, length = sides.min(axis=1), np.maximum(sides.max(axis=1), 1e-12)
    direction = (end - start) / length[:, None]
    along = ((middle - start) * direction).sum(axis=1)
    off_line = np.linalg.norm(middle - start - along[:, None] * direction, axis=1)

    # Single precision needs a wide tolerance, which rows in a plane would meet by chance. Short
    # pieces of a curve are nearly straight, so their tolerance is less.
    straight = (off_line < short * np.minimum(1e-5, 1e-3 * length)) & (short > 1e-6)
    if straight.sum() < _FEWEST_LINES:
        return int(straight.sum())
    moves = np.abs(direction) > 0.01
    n_moving, n_columns = moves.sum(axis=1), points.shape[1]
    in_space = n_columns > 2 and not _mostly_in_a_plane(points)
    straight &= (in_space & (n_moving >= min(4, n_columns))) | (off_line < 1e-10 * short)
    straight &= n_moving >= min(3, n_columns)
    # On a grid the spacing is a simple fraction, and other rows have the middle one's values too.
    multiples = (along / length)[:, None] * _DENOMINATORS
    straight &= (np.abs(multiples - np.rint(multiples)) > 1e-4).all(axis=1)
    for line in np.flatnonzero(straight):
        recurs = (points == middle[line]).sum(axis=0) > 1
        straight[line] = recurs[moves[line]].mean() < 0.5
    return len(np.unique(np.abs(direction[straight]).round(2), axis=0))


def _mostly_in_a_plane(points: Floats) -> bool:
    """Tell whether three points in four lie in a plane, as where a total is the sum of two parts.

    The others may be far from it, so the plane is fitted again to the points that were nearest.
    """
    nearest = points
    for _ in range(4):
        centre = nearest.mean(axis=0)
        _, spreads, axes = np.linalg.svd(nearest - centre, full_matrices=False)
        if spreads[2] <= 0.01 * spreads[0] and len(nearest) == len(points):
            return True
        distances = np.linalg.norm((points - centre) @ axes[2:].T, axis=1)
        nearest = points[distances <= np.quantile(distances, 0.75)]
    return bool(spreads[2] <= 1e-3 * spreads[1])


def _best_aligned(points: Floats, probes: Floats) -> Indices:
    """Find for each probe the two points that are nearest to being in line with it."""
    # Points that are in line stay so in any projection, so three dimensions are enough.
    views = _VIEWS[: points.shape[1]]
    seen, origins = np.ascontiguousarray((points @ views).T), (probes @ views).T
    n_at_once, pairs = max(1, _OFFSETS_AT_ONCE // len(points)), []
    for start in range(0, len(probes), n_at_once):
        offsets = seen[:, None] - origins[:, start : start + n_at_once, None]
        pairs.append(_closest_pair(*_directions(offsets)))
    return np.concatenate(pairs)


def _directions(offsets: Floats) -> tuple[Integers, Integers]:
    """Describe the line from a probe to each point by two whole numbers, a fine and a coarse one.

    They stand for two ratios in [-1, 1], which are the same all along a line through the probe.
    """
    x, y, z = offsets
    size = np.abs(x) + np.abs(y) + np.abs(z)
    is_probe = size < 1e-9
    scale = np.copysign(1 / (size + is_probe), x)  # the sign makes opposite offsets equal
    fine, coarse = _in_bits(y * scale, _FINE_BITS), _in_bits(z * scale, _COARSE_BITS)
    fine[is_probe] = _BEYOND_EVERY_DIRECTION
    return fine, coarse


def _in_bits(ratios: Floats, n_bits: int) -> Integers:
    """Map [-1, 1] to the lower half of the whole numbers that have so many bits."""
    return ((ratios + 1) * 2 ** (n_bits - 2)).astype(np.int64)


def _closest_pair(fine: Integers, coarse: Integers) -> Indices:
    """Sort each probe's directions, and give the two neighbours that differ least.

    Packing a direction and its position into one key, and sorting that, is much faster than
    ``np.lexsort``.
    """
    keys = _pack(_pack(fine, coarse, _COARSE_BITS), np.arange(fine.shape[1]), _POSITION_BITS)
    keys.sort(axis=1)
    directions, positions = _unpack(keys, _POSITION_BITS)
    fine, coarse = _unpack(directions, _COARSE_BITS)
    gaps = np.diff(fine) + np.abs(np.diff(coarse)) * _FINE_STEPS_IN_A_COARSE_ONE
    first = gaps.argmin(axis=1)
    return np.take_along_axis(positions, np.column_stack([first, first + 1]), axis=1)


def _pack(high: Integers, low: Integers, n_low_bits: int) -> Integers:
    """Join two numbers into one that sorts by ``high``, and then by ``low``."""
    return (high << n_low_bits) | low


def _unpack(packed: Integers, n_low_bits: int) -> tuple[Integers, Integers]:
    return packed >> n_low_bits, packed & (2**n_low_bits - 1)


def _count_rounded_lines(points: Floats, probes: Floats) -> int:
    """Count the probes that are a rounded point between two neighbours. A step is 1 long."""
    distances = (points * points).sum(axis=1) - 2 * probes @ points.T
    distances[distances + (probes * probes).sum(axis=1)[:, None] < 0.25] = np.inf  # the probe
    n_nearest = min(_NEIGHBOURS, len(points) - 2)
    offsets = points[distances.argpartition(n_nearest, axis=1)[:, :n_nearest]] - probes[:, None]
    # Try the pairs of neighbours that are most nearly on opposite sides of the probe.
    unit = offsets / np.maximum(np.linalg.norm(offsets, axis=2, keepdims=True), 1e-9)
    first, second = np.triu_indices(n_nearest, 1)
    cosines = (unit @ unit.transpose(0, 2, 1))[:, first, second]
    pair = cosines.argpartition(_PAIRS, axis=1)[:, :_PAIRS].ravel()
    probe = np.repeat(np.arange(len(probes)), _PAIRS)
    start = offsets[probe, first[pair]]
    span = offsets[probe, second[pair]] - start
    span[span == 0] = 1e-9
    # Whether a value was rounded or cut off, it was between these two before.
    ends = (-0.5 - start) / span, (0.999 - start) / span
    earliest = np.minimum(*ends).max(axis=1, initial=0.1)
    latest = np.maximum(*ends).min(axis=1, initial=0.9)
    between = (earliest <= latest) & ~_holds_simple_fraction(earliest, latest)
    probe, span = probe[between], span[between]
    # The longest column fixes the place on the line, and each further dimension in which the
    # neighbours spread could have missed it.
    spreads = np.linalg.svd(offsets[probe], compute_uv=False)
    dimensions = (spreads > np.maximum(0.05 * spreads[:, :1], 3)).sum(axis=1)
    surprise = -np.sort(-np.log(np.maximum(np.abs(span) / 1.5, 1)), axis=1)[:, 1:]
    surprise[np.arange(surprise.shape[1]) >= dimensions[:, None] - 1] = 0
    # In few dimensions, rows often lie roughly between two others, so more is needed.
    needed = np.select([dimensions > 5, dimensions > 3], [5, 8], np.inf)
    return len(np.unique(probe[surprise.sum(axis=1) > needed]))


def _holds_simple_fraction(earliest: Floats, latest: Floats) -> Mask:
    """Look for a half, or in a narrow range for any fraction that rows on a grid would make."""
    multiples = np.arange(2, 7)[:, None]
    holds = np.ceil(earliest * multiples) <= latest * multiples
    return holds[0] | (holds.any(axis=0) & (latest - earliest < 0.02))


def class_codes(y: Table) -> NDArray[Any]:
    """Give each row the number of its class."""
    values = y.column(0) if y.shape[1] == 1 else y.row_hashes()
    if values.dtype.kind in "biu" and 0 <= int(np.bitwise_or.reduce(values)) < 256:
        return values.astype(np.uint8)
    if values.dtype.kind == "O" and not isinstance(values[0], str):
        values = y.row_hashes()
    return pd.factorize(values, use_na_sentinel=False)[0]
