"""The hemisphere of a time zone, from the coordinates in the tz database."""

import functools

HEMISPHERES = ("north", "south")


def find_hemisphere(zone: str | None) -> str | None:
    """Return one of `HEMISPHERES`, or None for a zone without a location, such as UTC or +01:00."""
    return _load_hemispheres().get(zone) if zone and zone[0] not in "+-" else None


@functools.cache
def _load_hemispheres() -> dict[str, str]:
    from importlib.resources import read_text  # It is slow to import.

    hemispheres = {}
    for line in read_text("tzdata.zoneinfo", "zone.tab").splitlines():
        if not line.startswith("#"):
            _, coordinates, zone, *_ = line.split("\t")
            hemispheres[zone] = "south" if coordinates.startswith("-") else "north"
    for line in read_text("tzdata.zoneinfo", "tzdata.zi").splitlines():
        if line.startswith("L "):  # a link, such as Australia/NSW
            _, zone, link = line.split()
            if zone in hemispheres:
                hemispheres.setdefault(link, hemispheres[zone])
    return hemispheres
