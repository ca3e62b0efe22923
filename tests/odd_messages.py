"""JSON objects that have a text, and anything at all beside it."""

import json

from hypothesis import strategies as st

from upstander.schemas.feed import OPTIONAL_PARTS

_strings = st.text(st.characters(), max_size=12) | st.sampled_from(["\ud83d", "x" * 1_001])
_times = st.sampled_from(
    ["2026-05-01T10:00:00Z", "Fri May 01 10:00:00 +0000 2026", "1777629600000", 1777629600.5]
)
_scalars = st.none() | st.booleans() | st.integers() | st.floats() | _strings | _times
_values = st.recursive(
    _scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.just("id") | _strings, inner, max_size=3)
    ),
    max_leaves=4,
)
_RAW = [b"1e999", b"9" * 5_000, b"[" * 2_000 + b"]" * 2_000, b'"caf\xe9"']
_members = st.tuples(
    st.sampled_from([*OPTIONAL_PARTS, "", "unused"]),
    _values.map(lambda value: json.dumps(value).encode()) | st.sampled_from(_RAW),
) | _values.map(lambda value: ("features", json.dumps({"age": value}).encode()))


@st.composite
def _messages(draw):
    """It is written by hand, so that keys can repeat and bytes can be wrong."""
    text = draw(st.sampled_from(["you worthless idiot ", "nice photo "])) + draw(_strings)
    members = draw(st.lists(_members, max_size=6))
    members.insert(draw(st.integers(0, len(members))), ("text", json.dumps(text).encode()))
    inside = b", ".join(b'"%s": %s' % (key.encode(), value) for key, value in members)
    return draw(st.sampled_from([b"", b"", b"", b"\xef\xbb\xbf"])) + b"{" + inside + b"}"


odd_messages = _messages()
