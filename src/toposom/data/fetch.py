"""Downloading a published image set: checked, and either whole or absent."""

import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from filelock import FileLock

from toposom.data.catalog import Source
from toposom.downloads import download
from toposom.errors import InputError
from toposom.storage import folder_digest, write_bytes


def fetch(source: Source, folder: Path) -> Path:
    """Put the set in `folder`, unless that exists."""
    if folder.is_dir():
        return folder
    staging = folder.with_name(f".{folder.name}.partial")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.is_dir():
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            try:
                _assemble(source, folder.with_name(f"{folder.name}.tar.gz"), staging).rename(folder)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    return folder


def _assemble(source: Source, brought: Path, staging: Path) -> Path:
    remedy = (
        f"Save that file as {brought} and run again. "
        "The embedded sets (images=emoji stimuli=emoji) need no download."
    )
    archive = brought if brought.exists() else download(source.url, staging / "archive", remedy)
    origin = brought if brought.exists() else source.url
    unpacked = staging / "set"
    try:
        _unpack(archive, source, unpacked)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is damaged ({error}). Download it again.") from error
    if folder_digest(unpacked) != source.digest:
        raise InputError(f"The files in {origin} do not match the set's digest, so none was kept.")
    return unpacked


def _unpack(archive: Path, source: Source, folder: Path) -> None:
    """Only the bytes of wanted, regular files are written, so links in an archive do nothing."""
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            path = PurePosixPath(member.name.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise tarfile.TarError(f"{member.name} points outside its folder")
            # GitHub wraps the repository in one top folder.
            destination = source.destination("/".join(path.parts[1:]))
            if destination and member.isfile() and (content := members.extractfile(member)):
                write_bytes(folder / destination, content.read())
