import html
import json
import textwrap
from collections import Counter
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddbdiag.dynamodb.limits import REASONS
from ddbdiag.explain.reader import BLOCK_BYTES
from tests.explain.texts import DUMPS, HOT, NOISE, SMALL_INDEX, UNBRACKETED, arn, body, cited, dump, explain

ESCAPES = {
    "none": lambda text: text,
    "json": lambda text: json.dumps({"log": text}),
    "slashes": lambda text: json.dumps(text).replace("/", "\\/"),
    "code points": lambda text: json.dumps(text).replace("/", "\\u002f").replace('\\"', "\\u0022"),
    "repr": repr,
    "html": lambda text: html.escape(text).replace("/", "&#x2F;"),
    "url": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "csv": lambda text: '7,"' + text.replace('"', '""') + '",done',
}
PREFIXES = (
    "",
    "    ",
    "> ",
    "\u2502 ",
    "api-1  | ",
    "Mar  9 02:14:0{} ip-10-0-3-7 cart[88]: ",
    "2026-03-09T02:14:07.{}Z\t",
)

names = st.from_regex(r"[A-Za-z0-9][A-Za-z0-9_-]{1,20}(\.v2)?[a-z0-9]", fullmatch=True)
entries = st.builds(
    lambda reason, table, index: (reason, table, index if reason.startswith("Index") else None),
    st.sampled_from(sorted(REASONS)),
    names,
    names,
)
lists = st.lists(entries, min_size=1, max_size=3)
forms = st.sampled_from(sorted(DUMPS))
escapes = st.sampled_from(list(ESCAPES.values()))


def written(form, listed):
    return dump(form, *[(reason, arn(table, index)) for reason, table, index in listed])


@pytest.mark.parametrize("form", DUMPS | UNBRACKETED)
def test_each_reason_goes_with_its_own_resource(form):
    listed = [(HOT, "carts", None), (SMALL_INDEX, "stock.v2", "by_sku"), (HOT, "carts", None), (HOT, "tax", None)]
    assert cited(written(form, listed)) == Counter(listed)


@given(forms, lists, escapes, escapes)
@settings(max_examples=200)
def test_escaping_changes_nothing(form, listed, inner, outer):
    assert cited(outer(inner(written(form, listed)))) == Counter(listed)


@given(forms, lists, escapes, st.integers(40, 130), st.sampled_from(PREFIXES), st.sampled_from(["\n", "\r\n"]))
@settings(max_examples=200)
def test_wrapping_mid_word_behind_a_prefix_changes_nothing(form, listed, escape, width, prefix, end):
    text = escape(written(form, listed))
    lines = [prefix.format(at % 7) + text[at : at + width] for at in range(0, len(text), width)]
    assert cited(end.join(lines)) == Counter(listed)


@given(forms, lists, st.integers(40, 130))
def test_wrapping_at_spaces_and_hyphens_changes_nothing(form, listed, width):
    assert cited(textwrap.fill(written(form, listed), width, break_long_words=False)) == Counter(listed)


@given(forms, entries, st.sampled_from(["", "\n", "...", "\u2026", " (truncated...)", " [...]\n", "\n" + NOISE]))
@settings(max_examples=30)
def test_a_cut_anywhere_invents_no_name(form, entry, mark):
    text = written(form, [entry])
    for length in range(1, len(text)):
        for found in cited(text[:length] + mark):
            assert all(part in (None, whole) for part, whole in zip(found, entry, strict=True)), text[:length]


def test_a_paste_may_begin_after_the_first_prefix():
    text = body(HOT, arn("carts"))
    assert cited("\napi-1  | ".join(text[at : at + 95] for at in range(0, len(text), 95))) == {(HOT, "carts", None): 1}


def test_a_cut_inside_an_outer_string_is_not_closed_by_that_string():
    text = body(HOT, arn("invoices"))
    assert cited(json.dumps({"log": text[: text.index("ices")]})) == {(HOT, None, None): 1}


def test_a_cut_keeps_the_parts_that_are_whole():
    text = body(SMALL_INDEX, arn("invoices", "by-date"))
    assert cited(text[: text.index("-date")]) == {(SMALL_INDEX, "invoices", None): 1}
    assert explain(text[: text.index("5555")]).reasons[0].region == "eu-west-2"
    answer = explain('{"throttlingReasons":[{"reason":"TableWriteKeyRa')
    assert (answer.throttled, answer.reasons) == (True, [])


def test_a_shortened_copy_is_the_same_error():
    text = body(HOT, arn("invoices"))
    assert cited(f"{text[: text.index('ices')]} (truncated...)\n{text}") == {(HOT, "invoices", None): 1}


@given(st.integers(0, 400), st.sampled_from(["\n", " "]))
@settings(max_examples=12)
def test_counts_are_exact_across_blocks(offset, between):
    error = body(SMALL_INDEX, arn("invoices", "by-date")) + between
    times = 2 * BLOCK_BYTES // len(error) + 5
    assert cited("x" * offset + "\n" + error * times) == {(SMALL_INDEX, "invoices", "by-date"): times}


@given(st.integers(0, 330))
def test_one_error_astride_two_blocks_of_noise(before):
    noise = NOISE * (BLOCK_BYTES // len(NOISE) + 1)
    assert cited(noise[: BLOCK_BYTES - before] + body(HOT, arn("carts")) + "\n" + noise) == {(HOT, "carts", None): 1}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: b"\xff\xc3\x28 caf\xe9 " + text.encode(),
        lambda text: text.replace(': "', ": \u201c").replace('"}', "\u201d}"),
        lambda text: text.replace("KeyRange", "\x1b[01;31mKeyRange\x1b[m\x1b[K").replace("arn:", "\x1b[32marn:"),
        lambda text: json.dumps(text.replace("carts", "\x1b[1mcarts\x1b[0m")),
    ],
)
def test_encodings_and_colour(saved):
    assert cited(saved(body(HOT, arn("carts")))) == {(HOT, "carts", None): 1}


@pytest.mark.parametrize(
    ("partition", "region", "account", "known"),
    [
        ("aws-cn", "cn-northwest-1", "444455556666", "444455556666"),
        ("aws-us-gov", "us-gov-west-1", "XXXXXXXXXXXX", None),
        ("aws-eusc", "eusc-de-east-1", "<redacted>", None),
    ],
)
def test_partitions_and_masked_accounts(partition, region, account, known):
    (seen,) = explain(body(HOT, arn("carts", None, region, account, partition))).reasons
    assert (seen.table, seen.region, seen.account) == ("carts", region, known)


@pytest.mark.parametrize(
    ("text", "table"),
    [
        (f"gave up: {HOT}", None),
        (f"gave up: {HOT}\nINFO the nightly export has opened {arn('ledger')}", None),
        (f"{HOT} while handling {arn('ledger')}/stream/2026-03-09T00:00:00.000", None),
        (f"source={arn('ledger')} reason={HOT} resource={arn('carts')}", "carts"),
        (f'msg="{arn("carts")} refused a write: {HOT}"', "carts"),
        (f"{HOT} on {arn('ledger')[:-2]}...", None),
    ],
)
def test_an_unrelated_arn_is_not_taken(text, table):
    assert cited(text) == {(HOT, table, None): 1}


def test_a_reason_newer_than_ddbdiag_is_kept():
    (seen,) = explain(body("TableWriteWarmThroughputExceeded", arn("carts"))).reasons
    assert (seen.reason, seen.table, seen.metric) == ("TableWriteWarmThroughputExceeded", "carts", None)


@given(st.binary(max_size=60), st.integers(0, 300))
def test_stray_bytes_never_crash(junk, at):
    text = body(HOT, arn("carts")).encode()
    assert explain(text[:at] + junk + text[at:] + b"\n" + text).throttled


@pytest.mark.parametrize("escape", [json.dumps, quote, quote_plus])
def test_escaped_lines_with_a_prefix_of_their_own_are_joined(escape):
    inner = "".join(f"\napi-1  | {line}" for line in textwrap.wrap(body(HOT, arn("orders")), 40))
    assert cited(escape(inner)) == {(HOT, "orders", None): 1}


def test_a_name_that_ends_its_line_may_be_cut():
    line = f"reason={HOT} resource={arn('invo')}"
    assert "ends right after invo" in explain(line).caveats[0]
    assert explain(f"{line} attempt=2").caveats == explain(body(HOT, arn("invo"))).caveats == []
