"""The regular expressions of dates, times of day and timestamps."""

import re
from collections.abc import Sequence

# In the Germanic and Romance languages, Polish, Czech, Finnish, Hungarian, Turkish and Russian.
MONTH_PREFIXES = (
    "jan|jän|ene|gen|sty|led|tammi|oca|янв",
    "f[eé][bv]|lut|úno|helmi|şub|фев",
    "m[aäá]r(?!ras)|mrt|maart|mrz|bře|maalis|мар",
    "[aá]pr|avr|abr|kwi|dub|huhti|nis|апр",
    "m[aá][yijg]|mei|kvě|touko|ма[йя]",
    r"j[uú]n|juin|giu|cze|červ(?:en|na)\b|kesä|haz|июн",
    "j[uú]l|juil|lug|lip(?!a|n)|červen(?=ec|ce)|heinä|tem|июл",
    "aug|ao[ûu]|ago|sie|srp(?!a|nj)|elo|ağu|авг",
    "sz?e[pt]|wrz|zář|syys|eyl|сен",
    "o[ckut]t|paź|říj|loka|eki|окт",
    "nov|lis|marras|kas|ноя",
    "d[eé][czs]|dic|gru|pro|joulu|ara|дек",
)
_DASHES = "\N{EN DASH}~\N{WAVE DASH}\N{FULLWIDTH TILDE}"
RANGE_SEPARATOR = rf"\s+(?:-|to|bis|à|a|al|até|až|do|tot|till?)\s+|\s*[/{_DASHES}]\s*"
# The number of an hour or a period, or the first of two: 7, 7.0, 07-08, 7h, H07.
PERIOD_LABEL = re.compile(
    rf"\s*(?:HE? ?)?(\d{{1,9}})(?:[.,]0+|[\s\xa0]?[-{_DASHES}][\s\xa0]?\d\d?)? ?[h時时点시]?\s*"
)
DOTTED_TIME = re.compile(rf"\s*([0-2]?\d)\.([0-5][05])(?:\.00| ?[-{_DASHES}] ?\d\d?\.\d\d)?\s*")
HALF_DAY_PREFIXES = {"AM": "上午|午前|오전", "PM": "下午|午後|오후"}

_WEEKDAY = (
    r"(?:mo|tue|wed|thu|fr|s[aáo]|sun|d[io]|m[iae]|lun|j[eu]|v[eir]|gio|wo|z[ao]"
    r"|t[eio]|on|[ls][öø]|qu|se[gx])[^\W\d_]{0,8}"
)
_MONTH = rf"(?:{'|'.join(MONTH_PREFIXES)})[^\W\d_]{{0,8}}\.?"
_DATE = (
    r"\d{4}(?:[-/年]|\. ?)\d\d?(?:[-/月]|\. ?)\d\d?[.日]?|\d{8}(?=[T ])"
    r"|\d\d?(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)(?:\d{4}|\d\d)"
    rf"|\d\d?(?:\.|st|nd|rd|th)?(?: de)?[-/ ]?{_MONTH}(?: de)?[-/ ,]{{0,2}}(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ]\d\d?(?:st|nd|rd|th)?(?:-|,? )\d{{4}}|\d{{4}}(?:[-/ ]|\. ){_MONTH}[-/ ]\d\d?\.?"
)
_TIME = (
    rf"(?:(?:{'|'.join(HALF_DAY_PREFIXES.values())}) ?)?(?P<hour>\d\d?)"
    r"(?:(?:[:h時时]|(?<=\d{8}T\d\d)"
    r"|(?:(?<=(?:\d{4}| klo| kl\.) \d\d)|(?<=klo \d)|(?<=[a-z]-\d\d \d\d))\.)(?P<minute>\d\d)分?"
    r"(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?|(?=\s?[ap]\.?m\b| - \d\d?$)|(?<=-\d\d[ T]\d\d)$)"
    r"(?:\s?(?P<half>[ap])\.?\s?m\.?| Uhr)?"
)
_ZONE = (
    r"\s?\(?(?:(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)"
    r"|(?P<abbreviation>(?-i:[A-Z]{2,3}T|MES?Z)))\)?(?: UTC)?"
    r"(?:\[[A-Za-z_/]+\]| \([A-Za-z ]+ Time\))?"
)
_DATE_SUFFIX = r"(?: ?\([^\W\d]{1,3}\)| kl[o.]| um| at| à| ?[r\N{CYRILLIC SMALL LETTER GHE}]\.)"
_RANGE_END = rf"(?P<range_end>(?:{RANGE_SEPARATOR}|-(?=\d\d?:\d\d|\d+[-/.]))\d.*)"

MONTH_NAME = re.compile(_MONTH, re.I)
WEEKDAY_NAME = re.compile(
    rf"{_WEEKDAY}\.?|(?:星期|周)?[月火水木金土日一二三四五六](?:曜日?)?", re.I
)
MIDNIGHT = re.compile(r"([\sT|])0?0:00(?::00)?$")
TIME_OF_DAY = re.compile(rf"{_TIME}(?:{_ZONE})?{_RANGE_END}?", re.I)
TIMESTAMP = re.compile(
    rf"(?:{_WEEKDAY}\.?,? )?(?P<date>{_DATE}){_DATE_SUFFIX}?"
    rf"(?:(?:[T\s,:_]{{1,3}}| - |(?<=日)){TIME_OF_DAY.pattern})?",
    re.I,
)


def are_calendar_names(names: Sequence[str]) -> bool:
    """Return True if all `names` may be weekdays, or all may be months."""
    return any(all(map(pattern.fullmatch, names)) for pattern in (WEEKDAY_NAME, MONTH_NAME))
