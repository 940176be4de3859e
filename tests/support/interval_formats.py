"""Writers of the formats that hold blocks of interval readings."""


def format_nem12(table, channels=("E1", "B1")):
    """Return half-hourly meters as NEM12. Channel n holds n times the values."""
    lines = ["100,NEM12,202101150000,FROM,TO"]
    for meter, readings in table.iterrows():
        for factor, channel in enumerate(channels, 1):
            lines.append(f"200,{meter},E1B1,1,{channel},N1,S1,KWH,30,")
            for day, values in (readings * factor).groupby(readings.index.date):
                lines.append(f"300,{day:%Y%m%d},{','.join(map(str, values))},A,,,20210115000000,")
    return "\n".join([*lines, "900", ""])


def format_green_button(table):
    """Return half-hourly meters as Green Button XML: import in mWh, and twice that as export."""
    entries = []

    def add_entry(links, content):
        tags = "".join(f'<link rel="{rel}" href="{href}"/>' for rel, href in links)
        entries.append(f"<entry>{tags}<content>{content}</content></entry>")

    for meter, readings in table.iterrows():
        for factor, direction in enumerate((1, 19), 1):
            link = f"UsagePoint/{meter}/MeterReading/{direction}"
            add_entry([("self", link), ("related", f"Type/{direction}")], "<e:MeterReading/>")
            block = "".join(
                f"<e:IntervalReading><e:timePeriod><e:start>{time.timestamp():.0f}</e:start>"
                f"</e:timePeriod><e:value>{value * factor * 1000:.0f}</e:value></e:IntervalReading>"
                for time, value in readings.items()
            )
            add_entry(
                [("up", f"{link}/IntervalBlock")], f"<e:IntervalBlock>{block}</e:IntervalBlock>"
            )
    for direction in (1, 19):
        fields = f"<e:flowDirection>{direction}</e:flowDirection><e:uom>72</e:uom>"
        fields += "<e:powerOfTenMultiplier>-3</e:powerOfTenMultiplier>"
        add_entry([("self", f"Type/{direction}")], f"<e:ReadingType>{fields}</e:ReadingType>")
    namespaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:e="http://naesb.org/espi"'
    return f'<?xml version="1.0"?>\n<feed {namespaces}>{"".join(entries)}</feed>'
