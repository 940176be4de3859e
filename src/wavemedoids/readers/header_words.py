"""What the words of a column's name suggest. Words are hints: the data's structure comes first."""

import functools
import re

from wavemedoids.readers.cell_types import OBIS_CODE

# The words of each role, as regular expressions, in the main languages of meter exports.
_ROLE_WORDS = {
    "meter": "id|.{0,5}id|.*meter|customer|client|cliente|consumer|kunde|klant|house|household"
    "|home|site|user|device|sensor|serial|account|mpan|mprn|nmi|ean|pod|prm|pdl|cups|name|key"
    "|series|curve|z(ä|ae)hler(nummer|nr|id)?|z(ä|ae)hlpunkt.*|compteur|contador|contatore|star",
    "time": "time|date|datetime|timestamp|tstp|ts|ds|dt|day|datum|zeit.*|horodat.*|epoch|utc"
    "|fecha|tijd.*|tid|tidpunkt|aika|czas|čas|temps|tiempo|dato|дата|время|年?月?日[付時期]?|时间",
    "index": "t|step|timestep|idx|sample|tick|frame|period|seconds?|ms|[mhb]?jd|phase",
    "julian_date": "[mhb]?jd|julian",
    "period": "hour|hr|he|hora|heure|stunde|uur|ora|ore|godzina|timm?e|tunti|period[eo]?|période"
    "|interval+o?|slot|sp|halfhour|hh|quarter|viertelstunde|pte|mtu|godz|hodina|óra|[時时시].*",
    "minute": "min|minut[eo]?|minuut",
    "calendar": "year|month|week|weekday|dayofweek|dow|jahr|monat|woche|wochentag|année|mois"
    "|semaine|año|mes|semana|anno|mese|settimana|jaar|maand|weekdag|veckodag|månad|曜日|星期"
    "|weekend|workday|dst",
    "day": "day|dd?|tag|jour|d[ií]a|dag|giorno|dzień|päivä",
    "value": "[kmg]?wh?|energ(y|ie|ia|ía|i)|énergie|value|consum(ption|o)?|conso(mmation)?|usage"
    "|load|power|demand|reading|volume|.*verbrauch|(mess)?wert|valeur|valor|valore|waarde"
    "|verbruik|leistung|puissance|potencia|f[oö]rbruk.*|forbrug|kulutus|zużycie|spotřeba"
    "|wartość|lectura|実績|使用量|.*[電电]力?量|потребление|mag|magnitude|flux",
    "magnitude": "(.|psf|ap)?mag|mag(nitude|psf|ap|auto)",
    "uncertainty": "e|err|error|sigma|unc|uncertainty|lim|limit|limiting|zp",
    "record": "(exp|exposure|transit|cand|obs|visit|image|alert|event|record|reading|row)(id)?",
    "statistic": "average|avg|mean|median|min|minimum|max|maximum|mittelwert|durchschnitt|moyenne",
    "flag": "flags?|status|state|quality|qualit[äée]t?|calidad|qualità|kwaliteit|kvalitet|laatu"
    "|statut|estado|stato|wertart|m[eé]todo|method|validity|valid|estimated?|validated"
    "|provis[io].*|pr[eé]limin.*|vorläufig|endgültig|foreløpig|endelig|d[eé]finiti.*"
    "|jakość|kvalita|品質|.*フラグ|.*状[态態]",
    "note": "notes?|comments?|remarks?|bemerkung|kommentar|commentaire|opmerking",
    "attribute": "code|index|unnamed|row|tariff|class|type|group|units?"
    "|einheit|unité|eenheid|unidad|cost|price|kosten|preis|prix|coût|precio|coste|prijs|pris"
    "|postcode|zip|holiday|err|error|magerr|sigma|uncertainty|hour|minute|season"
    "|typ|tipo|art|rodzaj|laji|jednot?ka|jednostka|enhet|unità|単位|单位|区分|種別|类型"
    "|camera|observer|telescope|instrument|lat|latitude|lon|lng|longitude|altitude|multiplier"
    "|faktor|duration|dauer|interval+|resolution|offset|tz|timezone",
    "weather": ".*temp[eé]rat.*|temp|.*lämpötila|.*hőmérséklet|teplota|.*температура|s.cakl.k"
    "|.*(温度|気温|气温)|humidity|.*feuchte|humidité|humedad|irradiance|windspeed",
    "modifier": "data|read|is|of|per|in|no|number|outdoor|outside|indoor|ambient|air|avg|average"
    "|mean|min|max|deg|degc|celsius|c|f|eur|euro|usd|gbp|chf|sek|ct|cents?|p|incl?|vat|tax"
    "|relative|ext(é|e)rieure?|exterior|esterna|obtenci[oó]n|au(ß|ss)en",
    "channel": "channel|kanal|kanaal|canal|register|registre|obis|direction|richtung|richting|sens"
    "|phase|fase|suffix|category|flow|tarif+|(pass)?band|filter(code|id|name)?|fid",
    "import": "import(ed)?|delivered|consumed|.*bezug|levering|afname|soutirage|prelievo|prelevata"
    "|pobór|pobrana|uttag|odběr|köpt|ostettu|買電.*|正向.*",
    "export": "export(ed)?|received|generation|generated|.*einspeisung|terug.*|inje(ct|k).*|vertid."
    "|excedentes?|immessa|immissione|oddana|inmatning|produ[ck][ts][ij]on|dodávka"
    "|oddanie|såld|myyty|tuotanto|売電.*|反向.*",
    "register": "peak|offpeak|night|nacht|ht|nt|hp|hc|normaal|laag|dal|piek|punta|valle|llano"
    "|pleines?|creuses?|hochtarif|niedertarif|l|phase|fase|tarif+|rate",
    "electrical": "r[eé]a[ck]tiv[ea]|blind.*|k?varh?|voltage|spannung|tensi[oó]ne?|current",
    "class": "class|classe|label|target|category|y",
    "start": "start.*|.*start|.*beginn?(ing)?|begin.*|from|von|ab|d[ée]but|in[ií][cz]io|van|desde"
    "|fr[aå]n?|alku.*|od|anfang.*|początek|начало",
    "end": "end|ending|ends|end(time|date|zeit.*|datum)|.*ende|(interval|period)end|fin|final|fine"
    "|fim|eind.*|slut.*|loppu.*|päättymi.*|koniec|końc.*|konec|vége|конец|оконч.*|bitiş|he"
    "|.*(終了|结束|結束|截止|종료).*",
    "until": "until|to|bis|hasta|tot|till?|do",
    "total": "totals?|grand|sum|summe|gesamt.*|totaal|totale|totalt|summa|suma|somme|som|razem"
    "|yhteensä|celkem|összesen|итого|всего|合計|合计",
}
_WORDS_THAT_END_IN_ID = frozenset({"grid", "valid", "invalid", "tid", "paid", "hybrid", "eenheid"})
_METADATA_ROLES = frozenset({"flag", "note", "attribute", "calendar", "weather"})
_METADATA_UNIT = re.compile(
    r"(°|\bdeg.?)[CF]\b|^t[ _]?(ext|out|amb)\b|[℃€£$¥]|\b(eur|ct|p)/|/ ?[km]wh"
    r"|[(\[](kr|sek|nok|dkk|kč|zł|円)[])]",
    re.I,
)
_CHANNEL_SYMBOL = re.compile(r"(?<![^\s(])([AEPQR][-+]|[-+][AEPQR])(?![^\s/)])")
_UTC_WORD = re.compile(
    r"(?<![a-z])(?:utc|gmt)(?![a-z]) ?(?:([-+])([01]?\d)(?::?([0-5]\d))?)?", re.I
)


def split_words(name: str) -> list[str]:
    """Split a name at punctuation, digits and camel case, into words in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())


@functools.lru_cache(maxsize=4096)
def _get_word_roles(word: str) -> frozenset[str]:
    roles = frozenset(role for role, words in _ROLE_WORDS.items() if re.fullmatch(words, word))
    return roles - {"meter"} if word in _WORDS_THAT_END_IN_ID else roles


@functools.lru_cache(maxsize=4096)
def _get_roles(name: str) -> tuple[frozenset[str], ...]:
    return tuple(map(_get_word_roles, split_words(name[:200])))


def matches_role(name: str, *roles: str) -> bool:
    """Return True if a word of `name` is usual for one of `roles`, such as "meter"."""
    return any(not word_roles.isdisjoint(roles) for word_roles in _get_roles(name))


def is_metadata_name(name: str) -> bool:
    """Return True if all of `name` describes a flag, a price, the weather or the like.

    "Quality flag" and "Price (EUR)" do; "Quality Foods" and "Unit B" may be meters.
    """
    if _METADATA_UNIT.search(name):
        return True
    words = _get_roles(re.sub(r"(?i)per.k?wh", "", name))
    is_known = all(roles & _METADATA_ROLES or "modifier" in roles for roles in words)
    return is_known and matches_role(name, *_METADATA_ROLES)


def count_known_words(text: str) -> int:
    """Count the distinct words of `text` that have a role and are not ASCII."""
    return sum(bool(_get_word_roles(w)) for w in set(split_words(text)) if not w.isascii())


def is_channel_name(name: str) -> bool:
    """Return True if `name` denotes a channel, as "Export", "Peak", "A+" and "1.8.0" do."""
    is_symbol = bool(OBIS_CODE.fullmatch(name) or _CHANNEL_SYMBOL.search(name))
    return is_symbol or matches_role(name, "import", "export", "register", "electrical")


def is_total_name(name: str) -> bool:
    """Return True if `name` means a total, and nothing else but a unit."""
    words = _get_roles(name)
    is_plain = all(roles & {"total", "value"} for roles in words) and not re.search(r"\d", name)
    return is_plain and matches_role(name, "total")


def is_statistic_name(name: str) -> bool:
    """Return True if `name` is one word such as "Mean" or "Maximum"."""
    return "statistic" in _get_word_roles(name.rstrip(":.").lower())


def is_summary_name(name: str) -> bool:
    """Return True if `name` labels a row of totals or of statistics."""
    return is_total_name(name) or is_statistic_name(name)


def infer_interval_end(name: str) -> str | None:
    """Return "start" or "end" if the name of a time column says which its timestamps mark."""
    words = _get_roles(re.sub(r"[(\[].*", "", name))
    # A preposition counts in "Valid to", but not in "Time converted to UTC".
    is_end = matches_role(name, "end") or any("until" in each for each in words[:1] + words[-1:])
    return "start" if matches_role(name, "start") else "end" if is_end else None


def infer_header_zone(name: str) -> str | None:
    """Return the offset that a name such as "Time (UTC+1)" states, as "+01:00"."""
    match = _UTC_WORD.search(name) or _UTC_WORD.search(" ".join(split_words(name)))
    return match and f"{match[1] or '+'}{int(match[2] or 0):02}:{match[3] or '00'}"
