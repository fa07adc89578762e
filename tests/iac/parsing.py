"""The printed code, read by parsers that are not ours."""

import re

import hcl2
import yaml
from hcl2 import SerializationOptions


class _NoRepeatedKeys(yaml.SafeLoader):
    def construct_mapping(self, node, deep=False):
        keys = [key.value for key, _ in node.value]
        assert len(keys) == len(set(keys)), keys
        return super().construct_mapping(node, deep)


def from_yaml(lines):
    """A property that is to be removed is None."""
    text = re.sub(r"(?m)^( +)# Remove (\w+)\.$", r"\1\2: null", "\n".join(lines))
    return yaml.load(text, _NoRepeatedKeys) or {}


def from_hcl(lines):
    """The resources by address."""
    options = SerializationOptions(strip_string_quotes=True, explicit_blocks=False, with_comments=False)
    document = hcl2.loads("\n".join(lines) + "\n", serialization_options=options)
    found = [
        (f"{kind}.{name}", body)
        for resource in document.pop("resource", ())
        for kind, named in resource.items()
        for name, body in named.items()
    ]
    assert not document and len(found) == len(dict(found))
    return dict(found)
