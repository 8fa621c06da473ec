"""One download, with progress and retries."""

from pathlib import Path

import pooch

from toposom.errors import InputError, first_line

RETRIES = 2


def download(url: str, target: Path, remedy: str) -> Path:
    """Save `url` as `target`, unless it is there already. No partial file takes that name."""
    pooch.get_logger().setLevel("ERROR")
    source = pooch.Pooch(
        target.parent,
        base_url="",
        registry={target.name: None},
        urls={target.name: url},
        retry_if_failed=RETRIES,
    )
    try:
        return Path(source.fetch(target.name, progressbar=True))
    except OSError as error:
        cause = first_line(error) if len(first_line(error)) < 120 else type(error).__name__
        raise InputError(f"Could not download {url} ({cause}).\n{remedy}") from error
