"""Which part of a long list is on show, and the buttons that move it."""

from dataclasses import dataclass

from markupsafe import Markup

from crowdlab.ui.kit.markup import button, flow, tag


@dataclass
class Pages:
    size: int
    count: int = 0
    _wanted: int = 0

    @property
    def last(self) -> int:
        return max(self.count - 1, 0) // self.size

    @property
    def number(self) -> int:
        return max(0, min(self._wanted, self.last))

    @property
    def visible(self) -> slice:
        return slice(self.number * self.size, min((self.number + 1) * self.size, self.count))

    def reveal(self, position: int) -> None:
        self._wanted = position // self.size

    def turn(self, action: str) -> None:
        moves = {"first": 0, "previous": self.number - 1, "next": self.number + 1}
        self._wanted = moves.get(action, self.last)

    def buttons(self, what: str = "") -> Markup:
        def move(text: str, action: str, possible: bool) -> Markup:
            disabled = None if possible else ""
            return button(text, action=action, aria_label=f"{action} page", disabled=disabled)

        back, forward = self.number > 0, self.number < self.last
        first, stop = self.visible.start + 1, self.visible.stop
        shown = f"{first:,}" if first == stop else f"{first:,}–{stop:,}"
        return flow(
            [move("«", "first", back), move("‹ Previous", "previous", back)],
            [move("Next ›", "next", forward), move("»", "last", forward)],
            tag("span", f"{shown} of {self.count:,} {what}".strip(), class_="cl-muted cl-count"),
        )
