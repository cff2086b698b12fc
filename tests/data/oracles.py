"""The transformer, one value at a time, for a dict of lists."""

import datetime as dt
import math
import statistics
from collections import Counter

import numpy as np

DAY = 86_400


def plain(value):
    """Return text as it is, a gap as None, and anything else as a float."""
    if value is None or isinstance(value, str | bytes):
        return value
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=value.tzinfo or dt.timezone.utc).timestamp()
    if isinstance(value, dt.date):
        return float(DAY * (value - dt.date(1970, 1, 1)).days)
    if isinstance(value, dt.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    return float(value) if abs(value) < 1e150 else None


def transform(columns):
    """Return the training rows' features, their sources, and how many are indicators.

    No column may have over 48 levels.
    """
    cells = [list(map(plain, values)) for values in columns.values()]
    distinct = set(zip(*cells, strict=True))
    alone = sum(len(set(each)) > 1 for each in cells) == 1 and len(cells[0]) >= 2 * len(distinct)
    numbers, sines, cosines, gaps, levels = [], [], [], [], []
    for source, (given, values) in enumerate(zip(columns.values(), cells, strict=True)):
        known = [row[source] for row in distinct if row[source] is not None]
        if not known:
            continue
        if isinstance(known[0], str | bytes):
            counts = Counter(known)
            common = [level for level in sorted(counts) if alone or counts[level] > 1]
            common = sorted(common, key=counts.get, reverse=True)
            if None not in values and len(common) == len(counts) <= 2:
                common = common[1:]
            if not common:
                continue
            levels += [(source, [value == level for value in values]) for level in common]
        else:
            filled = [statistics.median(known) if value is None else value for value in values]
            numbers.append((source, filled))
            is_date = any(isinstance(value, dt.date) for value in given)
            for period in [365.2425 * DAY, 7 * DAY, DAY] if is_date else []:
                turns = {time: 2 * math.pi * (time % period) / period for time in known + filled}
                centre = [statistics.mean(f(turns[t]) for t in known) for f in (math.sin, math.cos)]
                if max(known) - min(known) > period and math.hypot(*centre) < 0.99:
                    sines.append((source, [math.sin(turns[time]) for time in filled]))
                    cosines.append((source, [math.cos(turns[time]) for time in filled]))
        if None in values:
            gaps.append((source, [value is None for value in values]))
    sources, features = zip(*numbers, *sines, *cosines, *gaps, *levels, strict=True)
    return np.array(features, float).T, list(sources), len(gaps) + len(levels)
