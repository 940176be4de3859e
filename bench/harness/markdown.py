"""Formatting of benchmark records as Markdown tables."""

RECORD_COLUMNS = [
    "case",
    "ours",
    "fastest peer",
    "ratio",
    "time over limit",
    "target",
    "peak MB",
    "quality",
]


def format_duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if round(seconds, 3) < 1 else f"{seconds:.3g} s"


def format_record(record):
    """Return the cells of `RECORD_COLUMNS`. Memory and quality read: ours / the fastest peer's."""
    ours, peer = record["results"]["ours"], record["results"].get(record["peer"])

    def format_pair(key, format_spec):
        values = [result[key] for result in (ours, peer) if result]
        return " / ".join(format(value, format_spec) for value in values if value is not None)

    targets = []
    if record["target"]:
        targets.append(f"{record['target']:g}x")
    if record["within"]:
        targets.append(f"within {record['within']:g}")
    return [
        record["name"],
        format_duration(ours["seconds"]),
        f"{format_duration(peer['seconds'])} {record['peer']}" if peer else "",
        f"{record['ratio']:.1f}x" if peer else "",
        ", ".join(f"{ratio:.2f} ({name})" for name, ratio in record["reference_ratios"].items()),
        " or ".join(targets) + (" MISSED" if record["met"] is False else ""),
        format_pair("peak_mb", ".0f"),
        f"{record['quality_name']} {format_pair('quality', '.5g')}".strip(),
    ]


def format_row(cells):
    return "| " + " | ".join(cells) + " |"


def format_table(header, rows):
    return "\n".join(map(format_row, [header, ["---"] * len(header), *rows]))
