"""Packs, unpacks and deletes captures.

A kill at any moment loses nothing. A capture's new copy is whole and on the disk before its old one
is removed, and a capture that is in both places is read from its folder. Whatever is half made or
half deleted has a name that starts with a dot: readers ignore it, and the next job clears it away.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from ctxtap.errors import InputError, OutsideError
from ctxtap.store import atomic_files, day_folders, pack_removal, packs
from ctxtap.store.index import database
from ctxtap.store.index.entries import Entry, Selection
from ctxtap.store.locks import again_if_pruned, upkeep_lock
from ctxtap.store.packs import CaptureFiles, Pack
from ctxtap.store.store import Store
from ctxtap.wire.json_values import as_list, read_object

# A judgement: few files in a store, yet quick to rewrite when one capture is taken out.
_CAPTURES_PER_PACK = 1000
# Starts the name of a folder that is half unpacked or half deleted.
_LEFTOVER_PREFIX = ".gone-"


@dataclass
class Upkeep:
    """What `pack`, `unpack` or `prune` did, or in a dry run would do."""

    captures: list[str] = field(default_factory=list)
    bytes_before: int = 0
    bytes_after: int = 0
    kept: list[str] = field(default_factory=list)
    """Captures that were chosen but left: a run needs them, or they are not finished."""
    dry_run: bool = False


@again_if_pruned  # A dry run takes no lock.
def pack(store: Store, before_ns: int, dry_run: bool) -> Upkeep:
    """Move the finished captures that arrived before a time into packs."""
    result = Upkeep(dry_run=dry_run)
    with _exclusive(store, dry_run):
        chosen = []
        for entry in store.index.entries(Selection(until=before_ns)):
            if entry.pack:
                continue
            if store.in_flight(entry) or not _holds_only_files(store.root / entry.folder):
                result.kept.append(entry.id)
            else:
                chosen.append(entry)
        result.captures = [entry.id for entry in chosen]
        result.bytes_before = sum(_size(store, entry) for entry in chosen)
        if not dry_run:
            for day, entries in _by_day(chosen).items():
                result.bytes_after += _pack_day(store, day, entries)
    return result


def unpack(store: Store, entries: Sequence[Entry]) -> Upkeep:
    """Move those of the captures that are packed back into folders."""
    result = Upkeep()
    folders = {entry.folder for entry in entries}
    with _exclusive(store, dry_run=False):
        listed = store.index.entries(Selection())
        packed = [entry for entry in listed if entry.pack and entry.folder in folders]
        for entry in store.in_storage_order(packed):
            result.bytes_before += _size(store, entry)
            result.bytes_after += _restore_folder(store, entry)
            result.captures.append(entry.id)
        # The folders must be on the disk before their packed copies go.
        if packed and hasattr(os, "sync"):
            os.sync()
        _remove_from_packs(store, packed)
    return result


@again_if_pruned  # A dry run takes no lock.
def prune(store: Store, before_ns: int | None, most_bytes: int | None, dry_run: bool) -> Upkeep:
    """Delete the captures that arrived before a time, and then the oldest until the rest fit."""
    result = Upkeep(dry_run=dry_run)
    with _exclusive(store, dry_run):
        entries = store.index.entries(Selection())
        old_count = 0 if before_ns is None else store.index.count(Selection(until=before_ns))
        needed = _needed_by_runs(store)
        sizes = [_size(store, entry) for entry in entries]
        result.bytes_before = sum(sizes)
        result.bytes_after = result.bytes_before
        doomed = []
        for place, (entry, size) in enumerate(zip(entries, sizes, strict=True)):
            is_old = place < old_count
            is_too_large = most_bytes is not None and result.bytes_after > most_bytes
            if not is_old and not is_too_large:
                break
            if entry.id in needed or store.in_flight(entry):
                result.kept.append(entry.id)
            else:
                doomed.append(entry)
                result.bytes_after -= size
        result.captures = [entry.id for entry in doomed]
        if not dry_run:
            _delete(store, doomed)
            # The index holds their replies, until it is brought up to date.
            store.close()
            if day_folders.days(store.root):
                # Opening the index is what brings it up to date.
                store.index.close()
            else:
                database.discard(store.root)
    return result


@contextmanager
def _exclusive(store: Store, dry_run: bool) -> Iterator[None]:
    """Run a job with no other at work on the store, and close the store after it."""
    if not store.root.is_dir():
        raise InputError(f"There is no store {store.root}. Name yours with --dumps.")
    if dry_run or not day_folders.days(store.root):
        yield
        return
    try:
        with upkeep_lock(store.root):
            store.close()  # Another job may have changed what was listed before the lock.
            _clear_leftovers(store.root)
            yield
    except OSError as error:
        raise atomic_files.unwritable(store.root, error) from error
    finally:
        store.close()


def _clear_leftovers(root: Path) -> None:
    """Delete or finish what a command that was killed left half done."""
    for day in day_folders.days(root):
        for path in list((root / day).glob(".*")):
            if path.name.startswith(_LEFTOVER_PREFIX):
                shutil.rmtree(path)
            elif packs.is_pack(path.name.removeprefix(".")):
                path.unlink()
        for path in list((root / day).glob("pack-*")):
            with suppress(OSError):  # A parked pack is read through its link until there is room.
                pack_removal.move_in_if_parked(path)


def _pack_day(store: Store, day: str, entries: list[Entry]) -> int:
    """Move one day's captures from their folders into new packs, and return the size of those."""
    _remove_from_packs(store, entries)  # An interrupted pack or unpack may have left copies.
    # A conversation's turns compress well against each other.
    by_conversation = sorted(entries, key=lambda entry: entry.conversation)
    packed_bytes = 0
    for batch in batched(by_conversation, _CAPTURES_PER_PACK):
        captures = ((entry.id, CaptureFiles.of(store.root / entry.folder)) for entry in batch)
        packed_bytes += packs.write(store.root / day, captures).path.stat().st_size
        for entry in batch:
            _remove_folder(store.root / entry.folder)
    return packed_bytes


def _restore_folder(store: Store, entry: Entry) -> int:
    """Write a packed capture to its folder, and return the size of that."""
    assert entry.pack
    files = store.locator.packs.open(entry.pack).read(entry.id)
    folder = store.root / entry.folder
    partial = folder.with_name(_LEFTOVER_PREFIX + entry.id)
    partial.mkdir(mode=0o700)
    written = 0
    try:
        for name in files.contents:
            written += (partial / name).write_bytes(files.on_disk(name))
        partial.rename(folder)
    except OSError:
        shutil.rmtree(partial, ignore_errors=True)
        raise
    return written


def _delete(store: Store, entries: list[Entry]) -> None:
    """Delete captures, starting with those that take no free space to delete."""
    holding = _packs_holding(store, entries)
    in_a_pack = {capture_id for pack, _ in holding for capture_id in pack.ids}
    loose = [entry for entry in entries if not entry.pack]
    for entry in loose:
        if entry.id not in in_a_pack:
            _remove_folder(store.root / entry.folder)
    for pack, ids in holding:
        try:
            pack_removal.remove(store, pack, ids)
        except OSError as error:
            raise OutsideError(
                f"Cannot rewrite {pack.path} without its old captures: {error.strerror}. "
                "Nothing else was lost. Free as much space as that pack takes, or set TMPDIR to a "
                "folder on another disk, and run this again."
            ) from None
    # These go last: a copy left in a pack would bring back a capture whose folder had gone.
    for entry in loose:
        if entry.id in in_a_pack:
            _remove_folder(store.root / entry.folder)


def _needed_by_runs(store: Store) -> set[str]:
    """Return the ids of the captures that runs refer to, and of those that hold their history."""
    pending = []
    for path in (store.root / "runs").glob("*/run.json"):
        pending += _captures_of_run(path)
    needed = set()
    while pending:
        capture_id = pending.pop()
        if capture_id in needed:
            continue
        needed.add(capture_id)
        earlier = _step_before(store, capture_id)
        if earlier is not None:
            pending.append(earlier.id)
    return needed


def _captures_of_run(run_file: Path) -> list[str]:
    try:
        run = read_object(run_file.read_bytes(), str(run_file))
    except (InputError, OSError) as error:
        raise InputError(
            f"Cannot tell which captures {run_file.parent} needs: {error} Mend or delete it."
        ) from None
    return [str(capture_id) for capture_id in as_list(run.get("captures"))]


def _step_before(store: Store, capture_id: str) -> Entry | None:
    """Return the capture that this one names with its `previous_response_id`."""
    entry = store.index.entry(capture_id)
    if entry is None:
        return None
    response_id = store.open(entry).meta.continues
    if response_id is None:
        return None
    return store.index.answered_by(response_id)


def _by_day(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.day].append(entry)
    return groups


def _remove_from_packs(store: Store, entries: Iterable[Entry]) -> None:
    for pack, ids in _packs_holding(store, entries):
        pack_removal.remove(store, pack, ids)


def _packs_holding(store: Store, entries: Iterable[Entry]) -> list[tuple[Pack, set[str]]]:
    """Return each pack that holds any of the captures, with the ids of that day's.

    Those that need the least room to lose them come first, and so make room for the rest.
    """
    holding = []
    for day, day_entries in _by_day(entries).items():
        ids = {entry.id for entry in day_entries}
        holding += [(pack, ids) for pack in pack_removal.packs_holding(store.root / day, ids)]
    return sorted(holding, key=lambda pair: pack_removal.room_needed(*pair))


def _remove_folder(folder: Path) -> None:
    # The rename is atomic, so no reader sees a capture with some of its files gone.
    hidden = folder.with_name(_LEFTOVER_PREFIX + folder.name)
    try:
        folder.rename(hidden)
    except OSError as error:
        if error.errno not in pack_removal.NO_ROOM:
            raise
        # The longer name needs another block. A capture is whole without the text of its request.
        (folder / "context.txt").unlink(missing_ok=True)
        folder.rename(hidden)
    shutil.rmtree(hidden)


def _holds_only_files(folder: Path) -> bool:
    """Return whether a pack can hold all that the folder does: it keeps no links or subfolders."""
    if folder.is_symlink() or not folder.is_dir():
        return False
    with os.scandir(folder) as items:
        return all(item.is_file(follow_symlinks=False) for item in items)


def _size(store: Store, entry: Entry) -> int:
    def size_in(pack: str | None) -> int:
        if pack:
            return store.locator.packs.open(pack).size(entry.id)
        with os.scandir(store.root / entry.folder) as items:
            return sum(item.stat(follow_symlinks=False).st_size for item in items)

    return store.locator.follow(entry.folder, entry.pack, size_in)
