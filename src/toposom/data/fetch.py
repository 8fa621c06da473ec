"""Downloading a published image set: checked, and either whole or absent."""

import re
import shutil
import tarfile
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from filelock import FileLock

from toposom.data.catalog import Archive, Source
from toposom.data.listing import require_no_dangling
from toposom.errors import InputError
from toposom.utils.downloads import download
from toposom.utils.folders import require_writable
from toposom.utils.progress import log, progress
from toposom.utils.storage import folder_digest, write_bytes

CONNECTIONS = 8


def fetch(source: Source, folder: Path) -> Path:
    """Put the set in `folder`, unless that exists. Files that an earlier try got are kept."""
    if folder.is_dir():
        return folder
    require_no_dangling(folder)
    require_writable(folder.parent, "TOPOSOM_DATA")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.is_dir():
            _assemble(source, folder)
    return folder


def _assemble(source: Source, folder: Path) -> None:
    staging = folder.with_name(f".{folder.name}.partial")
    remedy = (
        f"Run again to go on, or run `toposom fetch {folder.name}` on another machine and copy "
        f"its folder to {folder}. The embedded sets (images=emoji stimuli=emoji) need no download."
    )
    log.info(f"Downloading {folder.name} ({source.megabytes} MB) to {folder}.")
    if isinstance(source.files, Archive):
        _from_archive(source.files, staging, remedy)
    else:
        _one_by_one(source.files, staging, remedy)
    if folder_digest(staging) != source.digest:
        shutil.rmtree(staging)
        raise InputError(f"The files of {folder.name} do not match its digest, so none was kept.")
    staging.rename(folder)


def _one_by_one(urls: Mapping[str, str], folder: Path, remedy: str) -> None:
    wanted = {folder / name: url for name, url in urls.items()}
    for stray in set(filter(Path.is_file, folder.rglob("*"))) - set(wanted):
        stray.unlink()  # A killed transfer leaves its temporary file.
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        done = pool.map(lambda path: download(wanted[path], path, remedy, bar=False), wanted)
        list(progress(done, "Downloading", "file", total=len(wanted)))


def _from_archive(archive: Archive, folder: Path, remedy: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    packed = download(archive.url, folder / ".archive", remedy)
    try:
        _unpack(packed, archive.pattern, folder)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        shutil.rmtree(folder)
        raise InputError(f"{archive.url} is damaged ({error}). Download it again.") from error
    packed.unlink()


def _unpack(archive: Path, pattern: str, folder: Path) -> None:
    """Only the bytes of wanted, regular files are written, so links in an archive do nothing."""
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            path = PurePosixPath(member.name.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise tarfile.TarError(f"{member.name} points outside its folder")
            # GitHub wraps the repository in one top folder.
            wanted = re.fullmatch(pattern, "/".join(path.parts[1:]))
            if wanted and member.isfile() and (content := members.extractfile(member)):
                write_bytes(folder / wanted[1], content.read())
