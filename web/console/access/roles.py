"""The two roles, and the absence of one."""

from enum import StrEnum


class Role(StrEnum):
    """Each may do all that those before it may."""

    STRANGER = "stranger"
    MODERATOR = "moderator"
    LEAD = "lead"

    def covers(self, needed: "Role") -> bool:
        """
        >>> Role.LEAD.covers(Role.MODERATOR), Role.MODERATOR.covers(Role.LEAD)
        (True, False)
        """
        roles = list(Role)
        return roles.index(self) >= roles.index(needed)
