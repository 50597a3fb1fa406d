"""The tables of the index. Their text has been made printable, since SQLite refuses surrogates."""

from ctxtap.store.index.entries import KINDS, Entry
from ctxtap.store.reading import READING

# Raise this when a column is added or changes meaning.
_LAYOUT = 6
VERSION = 1000 * READING + _LAYOUT
"""An index of another version is built again."""

ENTRY_COLUMNS = ", ".join(Entry._fields)
TOKEN_COLUMNS = (*(f"of_{kind}" for kind in KINDS), "input", "output", "cached")
CAPTURE_TABLES = (
    "captures",
    "details",
    "amounts",
    "figures",
    "bills",
    "searched",
    "links",
    "waiting",
    "outdated",
)
"""The tables that have rows for a capture, under its `number`."""

CREATE_TABLES = f"""
DROP TABLE IF EXISTS captures;
CREATE TABLE captures (
    number INTEGER PRIMARY KEY,
    -- The fields of Entry.
    id TEXT,
    time TEXT,
    format TEXT,
    model TEXT,
    state TEXT,
    conversation TEXT,
    tag TEXT,
    mode TEXT,
    status INTEGER,
    tokens INTEGER,
    question TEXT,
    reply TEXT,
    folder TEXT,
    pack TEXT,
    turn INTEGER,
    spawned_by TEXT,
    client TEXT,
    purpose TEXT,
    action TEXT,
    in_tool_loop INTEGER,  -- Whether it is a turn that ends with a tool's result.
    clock INTEGER,  -- When it arrived by its recorder's clock, in nanoseconds since 1970.
    arrived INTEGER,  -- The same, or just after its parent if that is later. Lists go by this.
    stamp TEXT,  -- The time and size of meta.json, only while the capture may still change.
    parent INTEGER,  -- The number of the capture that it continues.
    root TEXT  -- Its own conversation, or for a sub-agent the one from which it descends.
);
CREATE UNIQUE INDEX by_folder ON captures (folder);
CREATE INDEX by_id ON captures (id);
CREATE INDEX by_arrival ON captures (arrived, id);
CREATE INDEX by_conversation ON captures (conversation, arrived, tokens);
CREATE INDEX by_root ON captures (root, arrived, tokens);
CREATE INDEX by_model ON captures (model);
CREATE INDEX unfinished ON captures (folder, stamp) WHERE stamp IS NOT NULL;

-- What a capture needs to find its parent. It is kept apart so that listing reads less.
DROP TABLE IF EXISTS details;
CREATE TABLE details (
    number INTEGER PRIMARY KEY,
    declared TEXT,  -- The conversation that a header named.
    app TEXT,  -- What tells its app from others.
    -- JSON: the keys of its parent, those of them that are proof, its starter's, and its Remnants.
    seeks TEXT
);

-- What `ctxtap stats` adds up. CountsColumn describes the last three.
DROP TABLE IF EXISTS amounts;
CREATE TABLE amounts (
    number INTEGER PRIMARY KEY,
    {", ".join(f"{column} INTEGER" for column in TOKEN_COLUMNS)},
    defined TEXT,
    named TEXT,
    called TEXT
);

-- What the page's list sorts by and adds up.
DROP TABLE IF EXISTS figures;
CREATE TABLE figures (
    number INTEGER PRIMARY KEY,
    latency REAL,  -- In milliseconds.
    warnings INTEGER,
    codes TEXT,  -- Those of its warnings, between spaces.
    cost REAL,  -- The table of prices is slow to load, so the page fills this in as it needs it.
    priced_under TEXT  -- What tells the prices that gave `cost` from any others.
);

-- What a capture's cost is worked out from: a `Bill`, as JSON.
DROP TABLE IF EXISTS bills;
CREATE TABLE bills (number INTEGER PRIMARY KEY, bill TEXT);

-- What the page's search reads: a capture's names, its question and its whole reply, `folded`.
DROP TABLE IF EXISTS searched;
CREATE TABLE searched (number INTEGER PRIMARY KEY, text TEXT);

-- The keys that a capture is found by: those of conversations.py, and the two kinds below.
DROP TABLE IF EXISTS links;
CREATE TABLE links (
    key TEXT,
    clock INTEGER,
    number INTEGER,
    PRIMARY KEY (key, clock, number)
) WITHOUT ROWID;
CREATE INDEX by_number ON links (number);

-- The keys that no earlier capture offered, and that a capture would accept from a later one.
DROP TABLE IF EXISTS waiting;
CREATE TABLE waiting (
    key TEXT,
    number INTEGER,
    rank INTEGER,  -- The key's place among those that the capture seeks.
    PRIMARY KEY (key, number)
) WITHOUT ROWID;
CREATE INDEX waiting_by_number ON waiting (number);

-- The captures whose files hold an earlier release's reading, where today's differs from that.
DROP TABLE IF EXISTS outdated;
CREATE TABLE outdated (number INTEGER PRIMARY KEY);

-- The time of the earliest capture that came or went since conversations were last linked.
DROP TABLE IF EXISTS unlinked;
CREATE TABLE unlinked (only_row INTEGER PRIMARY KEY, since INTEGER);

DROP TABLE IF EXISTS days;
CREATE TABLE days (
    day TEXT PRIMARY KEY,
    stamp INTEGER  -- When its folder had last changed, or NULL if it must be listed again.
);

PRAGMA user_version = {VERSION};
"""


def provider_id_link(provider_id: str) -> str:
    """Return the key in `links` for a provider's response id or request id."""
    return f"@{provider_id}"


def import_link(import_key: str) -> str:
    """Return the key in `links` for an imported capture."""
    return f"#{import_key}"
