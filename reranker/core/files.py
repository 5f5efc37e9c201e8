"""Folders that hold personal data."""

from pathlib import Path


def make_private(folder: Path) -> None:
    """Create a folder and its missing parents for the owner alone. One that exists keeps its mode."""
    if not folder.exists():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
