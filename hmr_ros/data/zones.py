"""What is said of a watched zone in one frame."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ZoneReport:
    """The fields of msg/Zone.msg."""

    name: str
    people: tuple[str, ...] = ()
    cameras: int = 0  # The fewest working cameras that see any one place in it.
    covered: float = 0.0  # The share of its floor that some working camera sees.
    fault: str = ""

    @property
    def clear(self) -> bool:
        """Nobody is in it, and we would see them wherever in it they stood."""
        return not self.people and self.cameras > 0
