"""What the rest of a record says about one of its fields: above all, which thing is meant."""

import re
from typing import NamedTuple

from ctxtap.analysis.conflicts.clauses import DataRecord
from ctxtap.analysis.conflicts.statements import IdentifyingField, Terms, Token, terms_in

SWITCH_WORDS = frozenset(
    ["true", "false", "yes", "no", "on", "off", "enabled", "disabled", "required", "optional"]
)

MOST_FIELDS = 30
"""How many fields of a record are read. It bounds the work, and ids tend to come early."""

# How many levels of nested records are read, from the innermost. It bounds the work too.
_MOST_LEVELS = 4

# Keys such as "id", "order_id" and "fileName".
_ID_KEY = re.compile(
    r"(?i)(?:^|[ _.-]|(?-i:(?=[IN])))(?:id|name|number|no|sku|ref|code|key|path|url)$"
)
# Keys whose value describes a thing and does not name it, such as "status" and "signed_by".
_DESCRIBING_KEY = re.compile(r"(?i)status|state|type|^ok$|by$|source|result")
_PROPER_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+)?")
_SMALL_NUMBER_OR_TIME = re.compile(r"-?\d\d?|[\d:TZ+-]*[.:-][\d:.TZ+-]*")


class Surroundings(NamedTuple):
    """The parts of a `Statement` that come from its record."""

    identity: tuple[IdentifyingField, ...] = ()
    nearby: Terms = frozenset()


def surroundings(record: DataRecord | None, own_key: str) -> Surroundings:
    """Return what a record, and those that it is nested in, say about its field `own_key`."""
    if record is None:
        return Surroundings()
    identity: list[IdentifyingField] = []
    nearby: set[Token] = set()
    for level in _levels(record):
        nearby |= terms_in(level.name)
        for position, (key, value) in enumerate(level.fields[:MOST_FIELDS]):
            if level is record and key == own_key:
                continue
            terms = terms_in(value)
            nearby.update(terms, terms_in(key))
            if terms and _identifies_record(key, value, is_first=position == 0):
                identity.append(IdentifyingField(key.lower(), terms))
        if level is record and not identity and _is_entry_of_mapping(record):
            identity.append(IdentifyingField("", terms_in(record.name)))
    if not identity and _is_identified_by_own_field(record, own_key):
        _, own_value = record.fields[0]
        identity.append(IdentifyingField(own_key.lower(), terms_in(own_value)))
    return Surroundings(tuple(identity), frozenset(nearby))


def _levels(record: DataRecord) -> list[DataRecord]:
    """Return a record and those around it, the innermost first."""
    levels = [record]
    while record.parent and len(levels) < _MOST_LEVELS:
        record = record.parent
        levels.append(record)
    return levels


def _identifies_record(key: str, value: str, is_first: bool) -> bool:
    """Return whether a field says which thing its record is about.

    `"order_id": 552` does by its key, `"city": "Leeds"` by its proper name, and `"env": "prod"`
    if it comes first. `"status": "Open"` never does.
    """
    if _ID_KEY.search(key):
        return True
    if _DESCRIBING_KEY.search(key) or _SMALL_NUMBER_OR_TIME.fullmatch(value):
        return False
    if is_first and value.lower() not in SWITCH_WORDS:
        return True
    return bool(_PROPER_NAME.fullmatch(value))


def _is_entry_of_mapping(record: DataRecord) -> bool:
    """Return whether a record is named by its key: `{"pro": {"seats": 5}, "free": {...}}`."""
    return bool(record.name and record.parent and not record.parent.fields)


def _is_identified_by_own_field(record: DataRecord, own_key: str) -> bool:
    """Return whether the field being read is itself the name: "plan" in `{"plan": "Pro", ...}`."""
    if len(record.fields) < 2:
        return False
    key, value = record.fields[0]
    if key != own_key or value.lower() in SWITCH_WORDS:
        return False
    if _ID_KEY.search(key):
        return True
    return bool(re.search(r"[A-Z]", value)) and not _DESCRIBING_KEY.search(key)
