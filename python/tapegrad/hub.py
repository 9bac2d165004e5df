"""Downloads weights into a cache folder, and builds the models that a `hubconf.py` describes."""

from __future__ import annotations

import argparse
import builtins
import contextlib
import hashlib
import importlib.util
import os
import re
import sys
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ._serialization import load_objects
from ._serialization._atomic import write_atomically
from ._serialization._zips import is_zip_of_one_file, unpacked

__all__ = [
    "HASH_REGEX",
    "download_url_to_file",
    "get_dir",
    "help",
    "list",
    "load",
    "load_state_dict_from_url",
    "set_dir",
]

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")  # finds the start of a SHA-256 in "resnet18-f37072fd.pth"

_Path = str | os.PathLike[str]
_GITHUB = "https://github.com"
_TRUSTED_OWNERS = ("facebookincubator", "facebookresearch", "fairinternal", "pytorch")  # as in PyTorch
_REPOSITORY = re.compile(r"(\w[\w-]*)/([\w.-]+)(?::([^\s:?#\\%]+))?")
_PIECE_BYTES = 1 << 17
_SILENCE_SECONDS = 120
_chosen_folder: str | None = None


def _get_torch_home() -> str:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return os.path.expanduser(os.environ.get("TORCH_HOME") or os.path.join(caches, "torch"))


def get_dir() -> str:
    """The cache folder, which is PyTorch's: `hub` in `$TORCH_HOME`, `$XDG_CACHE_HOME/torch` or `~/.cache/torch`."""
    return _chosen_folder or os.path.join(_get_torch_home(), "hub")


def set_dir(d: _Path) -> None:
    """Chooses another cache folder for this process."""
    global _chosen_folder  # noqa: PLW0603
    _chosen_folder = os.path.expanduser(d)


def download_url_to_file(url: str, dst: _Path, hash_prefix: str | None = None, progress: bool = True) -> None:
    """Writes the file only if all of it arrives, and its SHA-256 starts with `hash_prefix`. The bar is on stderr."""
    from tqdm import tqdm

    request = urllib.request.Request(url, headers={"User-Agent": "tapegrad.hub"})
    with urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as response:
        length = response.headers.get("Content-Length", "")
        expected, digest = int(length) if length.isdecimal() else None, hashlib.sha256()
        with (
            write_atomically(os.path.expanduser(dst)) as file,
            tqdm(total=expected, disable=not progress, unit="B", unit_scale=True, unit_divisor=1024) as bar,
        ):
            while piece := response.read(_PIECE_BYTES):
                file.write(piece)
                digest.update(piece)
                bar.update(len(piece))
            if expected not in (None, file.tell()):
                raise OSError(
                    f"download_url_to_file: {url} ended after {file.tell()} of {expected} bytes; try again"
                )
            if hash_prefix and not digest.hexdigest().startswith(hash_prefix.lower()):
                raise RuntimeError(
                    f"download_url_to_file: invalid hash value for {url}: "
                    f'expected "{hash_prefix}", got "{digest.hexdigest()}"'
                )


def load_state_dict_from_url(
    url: str,
    model_dir: _Path | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    """Loads a checkpoint, or a zip file of one, after downloading it to `model_dir` unless it is there already.

    `model_dir` defaults to `checkpoints` in `get_dir()`. With `check_hash`, a download whose name has the form
    `name-<hex digits>.ext` must have a SHA-256 that starts with them. Code in the file runs only if `weights_only`
    is False.
    """
    name = file_name or os.path.basename(urllib.parse.urlparse(url).path)
    if name in ("", ".", ".."):
        raise ValueError(f"load_state_dict_from_url: {url} ends in no file's name; give file_name")
    path = Path(model_dir or Path(get_dir(), "checkpoints"), name).expanduser()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        print(f'Downloading: "{url}" to {path}', file=sys.stderr)
        named_hash = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, named_hash[1] if named_hash else None, progress)
    # Many published checkpoints hold the flags of their training run, which are plain data.
    allowed: Any = [argparse.Namespace] if weights_only else "all"
    if is_zip_of_one_file(path):
        with unpacked(path, str(path)) as top:
            for member in filter(Path.is_file, [top, *top.rglob("*")]):
                return load_objects(member, map_location, allowed=allowed)
    return load_objects(path, map_location, allowed=allowed)


def _check_trust(owner: str, name: str, trust_repo: bool | str | None) -> None:
    record = Path(get_dir(), "trusted_list")
    is_recorded = record.exists() and f"{owner}_{name}" in record.read_text(encoding="utf-8").split()
    if trust_repo is True:
        if not is_recorded:
            with record.open("a", encoding="utf-8") as file:
                file.write(f"{owner}_{name}\n")
    elif trust_repo is False or not (is_recorded or owner in _TRUSTED_OWNERS):
        raise RuntimeError(
            f"hub: this would download and run the code of {owner}/{name}; pass trust_repo=True to agree"
        )


def _download_first(urls: builtins.list[str], path: Path, verbose: bool) -> None:
    for url in urls:
        try:
            download_url_to_file(url, path, progress=verbose)
            return
        except urllib.error.HTTPError as error:
            error.close()
            if error.code != 404:
                raise
    raise ValueError(f"hub: there is nothing at {' or '.join(urls)}; for a commit, pass skip_validation=True")


def _checkout(
    github: str, force_reload: bool, trust_repo: bool | str | None, skip_validation: bool, verbose: bool
) -> Path:
    """The cache's folder for 'owner/name' or 'owner/name:ref', which is downloaded if need be."""
    if not (parts := _REPOSITORY.fullmatch(github)) or ".." in github:
        raise ValueError(
            f"hub: expected 'owner/name' or 'owner/name:ref', not {github!r}; a folder needs source='local'"
        )
    owner, name, ref = parts.groups()
    refs = [ref] if ref else ["main", "master"]
    folders = [Path(get_dir(), f"{owner}_{name}_{ref.replace('/', '_')}") for ref in refs]
    folder = next(filter(Path.exists, folders), folders[0])
    if folder.exists() and not force_reload:
        if verbose:
            print(f"Using cache found in {folder}", file=sys.stderr)
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    _check_trust(owner, name, trust_repo)
    # GitHub serves any fork's commits under a repository's name, but only its own branches and tags.
    kinds = [""] if skip_validation else ["refs/heads/", "refs/tags/"]
    urls = [f"{_GITHUB}/{owner}/{name}/archive/{kind}{ref}.zip" for ref in refs for kind in kinds]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        _download_first(urls, Path(scratch, "source.zip"), verbose)
        with unpacked(Path(scratch, "source.zip"), f"the download of {github}") as top:
            if not (top / "hubconf.py").is_file():
                raise FileNotFoundError(f"hub: {github} has no hubconf.py")
            if force_reload and folder.exists():
                folder.rename(Path(scratch, "old"))
            try:
                top.rename(folder)
            except OSError:
                if not folder.exists():  # or else another process was quicker
                    raise
    return folder


@contextlib.contextmanager
def _entry_points(folder: _Path) -> Iterator[dict[str, Callable[..., Any]]]:
    """The functions of the folder's `hubconf.py`. They can import from the folder while the scope lasts."""
    place = os.path.abspath(os.path.expanduser(folder))
    spec = importlib.util.spec_from_file_location("hubconf", os.path.join(place, "hubconf.py"))
    assert spec and spec.loader
    hubconf = importlib.util.module_from_spec(spec)
    sys.path.insert(0, place)
    try:
        spec.loader.exec_module(hubconf)
        if missing := [
            name for name in getattr(hubconf, "dependencies", ()) if not importlib.util.find_spec(name)
        ]:
            raise RuntimeError(f"hub: {spec.origin} has missing dependencies: {', '.join(missing)}")
        yield {name: value for name, value in vars(hubconf).items() if callable(value)}
    finally:
        sys.path.remove(place)


def _chosen(entry_points: dict[str, Callable[..., Any]], model: str) -> Callable[..., Any]:
    if model not in entry_points:
        raise RuntimeError(f"hub: hubconf.py has no function {model!r}, only {', '.join(entry_points)}")
    return entry_points[model]


def load(
    repo_or_dir: _Path,
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: bool | str | None = "check",
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Calls the function `model` of a `hubconf.py` with the other arguments, and so runs that file's code.

    With `source='local'` the file is in a folder. Otherwise it is in 'owner/name' or 'owner/name:ref' on GitHub, which
    is downloaded once, or again with `force_reload`. A download needs `trust_repo=True`, which is remembered, unless
    the owner is PyTorch or Facebook. The ref must be a branch or a tag, unless `skip_validation`.
    """
    if source.lower() not in ("github", "local"):
        raise ValueError(f"hub.load: source is 'github' or 'local', not {source!r}")
    if source.lower() == "github":
        repo_or_dir = _checkout(os.fspath(repo_or_dir), force_reload, trust_repo, skip_validation, verbose)
    with _entry_points(repo_or_dir) as entry_points:
        return _chosen(entry_points, model)(*args, **kwargs)


def list(
    github: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: bool | str | None = "check",
    verbose: bool = True,
) -> builtins.list[str]:
    """The names that `load` can build from this repository."""
    with _entry_points(_checkout(github, force_reload, trust_repo, skip_validation, verbose)) as entry_points:
        return sorted(name for name in entry_points if not name.startswith("_"))


def help(
    github: str,
    model: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: bool | str | None = "check",
) -> str | None:
    """The docstring of one of those."""
    with _entry_points(_checkout(github, force_reload, trust_repo, skip_validation, True)) as entry_points:
        return _chosen(entry_points, model).__doc__
