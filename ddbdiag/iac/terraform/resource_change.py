"""One resource's values before and after."""

from functools import cached_property

from ddbdiag.iac.attribute import Attribute
from ddbdiag.iac.terraform.document import RawResource, decoded


class ResourceChange:
    """A replacement both `deletes` and `creates`. A resource that is forgotten does neither, and stays in AWS."""

    def __init__(self, resource: RawResource) -> None:
        change, self.address, self.type = resource.change, resource.address, resource.type
        self.before = Attribute(decoded(change.before))
        self.after = Attribute(decoded(change.after), decoded(change.after_unknown))
        self.creates, self.updates, self.deletes = (verb in change.actions for verb in ("create", "update", "delete"))
        self.deletes_last = change.actions == ["create", "delete"]
        self._raw = change
        self.understood = (
            set(change.actions) <= {"no-op", "read", "forget", "create", "update", "delete"}
            and (self.existed or not (self.updates or self.deletes))
            and (isinstance(self.after.value, dict) or not (self.updates or self.creates))
        )

    @property
    def forced_by(self) -> str:
        """The first attribute that forces a replacement. Only its name is taken: a path can end in a secret key."""
        names = (
            path.blocks[0].known_text("[a-z_]{1,40}")
            for path in Attribute(decoded(self._raw.replace_paths)).blocks
            if path.blocks
        )
        is_renamed = self.creates and self.existed and self.before["name"].text() != self.after["name"].text()
        return next(filter(None, names), "name" if is_renamed else "")

    @cached_property
    def sensitive_marks(self) -> list[tuple[object, object]]:
        """The values before and after, each beside the marks that mirror it."""
        before, after = decoded(self._raw.before_sensitive), decoded(self._raw.after_sensitive)
        return [(self.before.value, before), (self.after.value, after)]

    @property
    def existed(self) -> bool:
        return isinstance(self.before.value, dict)
