"""One download, with progress and retries."""

from pathlib import Path

import pooch

from toposom.errors import InputError, first_line

RETRIES = 2
TIMEOUT = 30
"""Seconds for which a server may stay silent."""


def download(url: str, target: Path, remedy: str, *, bar: bool = True) -> Path:
    """Save `url` as `target`, unless it is there already. No partial file takes that name.

    Args:
        url: An HTTP or HTTPS address.
        target: The file to write.
        remedy: What the error tells the user to do, should the download fail.
        bar: Whether to show a progress bar.
    """
    pooch.get_logger().setLevel("ERROR")
    source = pooch.Pooch(
        target.parent,
        base_url="",
        registry={target.name: None},
        urls={target.name: url},
        retry_if_failed=RETRIES,
    )

    def transfer(address: str, temporary: str, _: object) -> None:
        # pooch makes this file private. Made anew, it gets the mode that the umask allows.
        Path(temporary).unlink()
        pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=TIMEOUT)(address, temporary, source)

    try:
        return Path(source.fetch(target.name, downloader=transfer))
    except OSError as error:
        cause = first_line(error) if len(first_line(error)) < 120 else type(error).__name__
        raise InputError(f"Could not download {url} ({cause}).\n{remedy}") from error
