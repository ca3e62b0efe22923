"""A policy: the terms and thresholds that a platform puts on top of any model."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from upstander.schemas.classes import class_key

BLOCKED_TERM = "blocked_term"


def community_key(name: str) -> str:
    """Names match whatever their letter case, and whatever spaces are around them."""
    return unicodedata.normalize("NFC", name).strip().casefold()


class Section(BaseModel):
    """The rules for every post, or those for one community."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    allow: tuple[str, ...] = Field((), description="These words count for nothing.")
    block: tuple[str, ...] = Field((), description="These always flag, as `blocked_term`.")
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)] | None] = Field(
        {}, description="By class. Null turns the class off."
    )

    def thresholds_for(self, classes: Sequence[str]) -> dict[str, float | None]:
        """Those that it sets for these classes, whose names match however they are spelt."""
        given = {class_key(name): value for name, value in self.thresholds.items()}
        return {name: given[class_key(name)] for name in classes if class_key(name) in given}


class Policy(Section):
    """Its own lists and thresholds hold everywhere, except where a community's differ."""

    format: Literal[1] = 1
    communities: dict[str, Section] = {}
    text: str = Field("", repr=False, description="The TOML that it was read from.")

    @cached_property
    def version(self) -> str:
        """A digest of the rules, which neither comments nor their order change."""
        communities = {name: _content(rules) for name, rules in self.communities.items()}
        content = json.dumps([self.format, _content(self), communities], sort_keys=True)
        return sha256(content.encode()).hexdigest()[:12]

    @property
    def sections(self) -> dict[str | None, Section]:
        """By community, after the one for every post, which is under None."""
        sections: dict[str | None, Section] = {None: self}
        return sections | self.communities

    def thresholds_in_force(
        self, classes: Sequence[str], of_model: Mapping[str, float]
    ) -> dict[str | None, dict[str, float]]:
        """For each of `sections`: the community's, else the policy's, else the model's."""
        everywhere, in_force = {**of_model, **self.thresholds_for(classes)}, {}
        for community, section in self.sections.items():
            merged = everywhere | section.thresholds_for(classes)
            in_force[community] = {
                name: value for name in classes if (value := merged.get(name)) is not None
            }
        return in_force

    def __hash__(self) -> int:
        return hash(self.version)


def _content(section: Section) -> list[Any]:
    return [sorted(set(section.allow)), sorted(set(section.block)), section.thresholds]
