"""Profiles and tunings for a person, from the same documents that `--json` prints."""

from collections import Counter
from typing import Any

from rich.padding import Padding

from farm.reports.text import console, printable, table

MODELLED = "Times are modelled by the simulator, not measured on a chip."


def show_profile(document: dict[str, Any]) -> None:
    out, rows = console(), document["cases"]
    for rank, index in enumerate(document["costliest"], 1):
        row = rows[index]
        share = row["time_us"] / (document["total_time_us"] or 1)
        out.print(printable(f"{rank}. {row['case']}"), style="bold")
        sizes = f"{_megabytes(row['bytes_moved'])} moved, {_megabytes(row.get('peak_bytes', 0))} at the peak"
        cube = "" if row["cube_use"] is None else f"; cube use {row['cube_use']:.0%}"
        spent = f"{row['time_us']:,.1f} µs, {share:.0%} of the total; {sizes}{cube}"
        pipes = (
            f"{pipe} {busy:.0%}/{row['stalled'].get(pipe, 0):.0%}"
            for pipe, busy in row["busy"].items()
            if busy
        )
        for line in (spent, f"busy/stalled: {', '.join(pipes) or 'no kernel ran'}", *row["diagnosis"]):
            out.print(Padding(printable(line), (0, 0, 0, 3), expand=False))
        out.print()
    _show_untimed(rows)
    timed = sum(row["time_us"] is not None for row in rows)
    out.print(f"{timed:,} of {len(rows):,} cases take {document['total_time_us']:,.1f} µs. {MODELLED}")


def show_tuning(document: dict[str, Any]) -> None:
    out, rows = console(), document["cases"]
    cells = [
        [
            row["case"],
            *(round(row[name], 2) for name in ("default_time_us", "time_us")),
            f"{row['gain'] or 0:.1%}",
            _words(row["tiling"]) or "the library's own",
            row["check"],
        ]
        for row in rows
        if row["time_us"] is not None
    ]
    if cells:
        out.print(table(["case", "own µs", "best µs", "gain", "tiling", "check"], cells))
    for row in rows:
        for bad in row["rejected"]:
            out.print(
                printable(f"{row['case']} with {_words(bad['tiling'])}: {bad['status']}: {bad['reason']}")
            )
    _show_untimed(rows)
    out.print(MODELLED)


def _show_untimed(rows: list[dict[str, Any]]) -> None:
    reasons = Counter((row["status"], row["reason"]) for row in rows if row["time_us"] is None)
    if reasons:
        console().print(
            table(["cases", "not timed", "why"], [[n, *why] for why, n in reasons.most_common(10)])
        )


def _words(tiling: dict[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in tiling.items())


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.2f} MB"
