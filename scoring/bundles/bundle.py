"""A model as data: a JSON card and arrays in safetensors, named by a digest of both."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError

from upstander.schemas.card import FORMAT, ModelCard
from upstander.schemas.cleaning import NEWEST_CLEANING
from upstander.schemas.errors import NewerFormat, UpstanderError, explain
from upstander.scoring.bundles.encoder_layout import encoder_arrays
from upstander.scoring.bundles.layout import BASE, base_arrays, check_arrays

CARD, ARRAYS, ENCODER = "card.json", "arrays.safetensors", "encoder.safetensors"


@dataclass(frozen=True, eq=False)
class Bundle:
    card: ModelCard
    arrays: Mapping[str, NDArray[Any]] = field(repr=False)
    version: str
    # The card as it was written. A later release may add fields, and the version must not move.
    _written: Mapping[str, Any] = field(repr=False)

    @classmethod
    def build(cls, card: ModelCard, arrays: Mapping[str, NDArray[Any]]) -> "Bundle":
        arrays = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        check_arrays(card, arrays)
        written = json.loads(card.model_dump_json())
        return cls(card, arrays, _digest(written, arrays), written)

    def with_card(self, **changes: Any) -> "Bundle":
        return Bundle.build(ModelCard.model_validate(dict(self.card) | changes), self.arrays)

    @property
    def base(self) -> "Bundle | None":
        """The model that this one adapts."""
        if (adaptation := self.card.adaptation) is None:
            return None
        written = self._written["adaptation"]["base"]
        return Bundle(adaptation.base, base_arrays(self.arrays), adaptation.base_version, written)

    def to_files(self) -> dict[str, bytes]:
        card = json.dumps({"version": self.version, **self._written}, indent=2, ensure_ascii=False)
        files = _by_file(self.arrays)
        saved = {name: safetensors.numpy.save(arrays) for name, arrays in files.items()}
        return saved | {CARD: f"{card}\n".encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Bundle":
        try:
            written = dict(json.loads(files[CARD]))
            if written["format"] > FORMAT or written["cleaning"]["version"] > NEWEST_CLEANING:
                raise NewerFormat("The model was made by a newer Upstander; upgrade to load it.")
            version = written.pop("version")
            arrays = _read_arrays(written, files)
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError, SafetensorError):
            raise UpstanderError("The model's files are damaged; train or copy it again.") from None
        if _digest(written, arrays) != version:
            raise UpstanderError(
                "The model's files do not match their digest, so they were edited or damaged; "
                "train or copy it again."
            )
        try:
            card = ModelCard.model_validate(written)
        except ValidationError as error:
            raise NewerFormat(
                f"The model's card is not valid ({explain(error)}); "
                "upgrade Upstander or train the model again."
            ) from None
        check_arrays(card, arrays)
        return cls(card, arrays, version, written)

    def save(self, folder: str | Path) -> None:
        """Write every file aside first, so that a full disk leaves an earlier model whole."""
        folder = Path(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            files = self.to_files()
            for name, content in files.items():
                (folder / f"{name}.part").write_bytes(content)
            for name in files:
                (folder / f"{name}.part").replace(folder / name)
        except OSError as error:
            raise UpstanderError(
                f"The model cannot be written to {folder} ({error.strerror}); name another folder."
            ) from None

    @classmethod
    def load(cls, folder: str | Path, card: str = CARD) -> "Bundle":
        folder = Path(folder)
        try:
            files = {CARD: (folder / card).read_bytes(), ARRAYS: (folder / ARRAYS).read_bytes()}
            for path in (*folder.glob(ENCODER), *folder.glob(f"{BASE}*safetensors")):
                files[path.name] = path.read_bytes()
        except OSError as error:
            raise UpstanderError(
                f"{error.filename} cannot be read ({error.strerror}); "
                "name a folder that `upstander train` wrote."
            ) from None
        return cls.from_files(files)


def _by_file(arrays: Mapping[str, NDArray[Any]]) -> dict[str, dict[str, NDArray[Any]]]:
    """A base's files stay the same to the byte, so that the registry can store them once."""
    encoder = encoder_arrays(arrays)
    own = {name: arrays[name] for name in arrays.keys() - encoder if not name.startswith(BASE)}
    inner = {name: array for name, array in base_arrays(arrays).items() if name not in encoder}
    files = {BASE + name: held for name, held in _by_file(inner).items()} if inner else {}
    return {ARRAYS: own} | files | ({ENCODER: encoder} if encoder else {})


def _read_arrays(
    card: Mapping[str, Any], files: Mapping[str, bytes], prefix: str = ""
) -> dict[str, NDArray[Any]]:
    own = safetensors.numpy.load(files[prefix + ARRAYS])
    arrays = {prefix + name: array for name, array in own.items()}
    if adaptation := card.get("adaptation"):
        return arrays | _read_arrays(adaptation["base"], files, prefix + BASE)
    if (card.get("cascade") or {}).get("encoder"):
        return arrays | safetensors.numpy.load(files[ENCODER])
    return arrays


def _digest(card: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    """Of the content, not of the files, so neither line ends nor a library's layout can move it."""
    shapes = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([card, shapes], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].data)
    return digest.hexdigest()[:12]
