"""`edit` changes exactly what it is told to and shows it, and both it and `write` keep a file's form."""

import codecs

import pytest

from goalgraph.tools.writing import settle_by_looking, target_digest
from tests.conftest import put
from tests.scripted import call, write

CODE = "import os\n\ndef total(items):\n\tcost = 0  \n\tfor item in items:\n\t\tcost += item.price\n\n\treturn “cost”\n"
TEXT = "Grüße aus Köln, où il fait très beau\nprice = 5\nlast line\n"
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 1).replace("line\n", "line\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16-unmarked": lambda text: text.encode("utf-16-le"),
    "utf-32-be": lambda text: codecs.BOM_UTF32_BE + text.encode("utf-32-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
MISSES = {
    "    for item in items:\n        cost +=": "Line 5 starts with 1 tab where `old` has 4 spaces",
    "items:\n\tcost += item": "Line 6 starts with 2 tabs where `old` has 1 tab",
    "cost = 0\n\tfor": "Line 4 ends with 2 spaces where `old` has no space",
    "def Total": "Line 3 differs in case: it has 'total' where `old` has 'Total'",
    'return "cost"': "Line 8 differs in typographic or invisible characters: it has '“' (U+201C)",
    "cost+=item.price": "Line 6 differs in spacing",
    "item.price\n\treturn": "Line 7 is blank",
    "3\tdef total(items):\n4\t\tcost = 0": "Leave out the number and tab",
    "cost += item.prize": "Line 6 has 'price' where `old` has 'prize'. The nearest text:\n6\t\t\tcost += item.price",
    "\n\n\ndef total": "blank lines at the start or end",
    "zebra crossing": "Nothing in it is near",
}


def edit(old, new, path="a", **more):
    return call("edit", path=path, old=old, new=new, **more)


def edits(*pairs, path="a", **more):
    return call("edit", path=path, edits=[{"old": old, "new": new} for old, new in pairs], **more)


def test_the_result_shows_only_the_lines_that_changed_with_their_neighbours(use, workspace):
    put(workspace, {"a": "".join(f"line {number}\n" for number in range(1, 21))})
    one, several = use(
        edit("line 3\nline 4\nline 5\nline 6\nline 7", "line 3\nline 4\nfive\nline 6\nline 7"),
        edits(("line 18", "eighteen"), ("line 2\n", "two\nand a half\n")),
    )
    assert one == "Edited a:\n4\tline 4\n5\tfive\n6\tline 6"
    assert several == (
        "Edited a in 2 places:\n1\tline 1\n2\ttwo\n3\tand a half\n4\tline 3\n…\n18\tline 17\n19\teighteen\n20\tline 19"
    )


def test_the_result_is_bounded(use, workspace):
    put(workspace, {"a": "hit\n\n\n\n\n" * 1000, "b": "x" * 50_000 + "hit" + "x" * 50_000, "c": "hit"})
    many, wide, long = use(edit("hit", "y", replace_all=True), edit("hit", "HIT", "b"), edit("hit", "z\n" * 900, "c"))
    assert many.startswith("Edited a in 1000 places") and "and more, from line" in many
    assert "xHITx" in wide and long.endswith("900\tz") and max(map(len, (many, wide, long))) < 400
    assert (workspace / "a").read_text() == "y\n\n\n\n\n" * 1000


def test_edits_apply_in_order_and_all_or_none(use, workspace):
    put(workspace, {"a": "one\ntwo\ntwo\n"})
    ambiguous, overlapping = use(edits(("one", "1"), ("two", "2")), edits(("one", "1"), ("one\ntwo", "2")))
    assert "Edit 2 of 2 failed, so none was made" in ambiguous and "at lines 2, 3" in ambiguous
    assert "An earlier edit" in overlapping and (workspace / "a").read_text() == "one\ntwo\ntwo\n"
    use(call("edit", path="a", edits=[{"old": "one", "new": "two"}, {"old": "two", "new": "2", "replace_all": True}]))
    assert (workspace / "a").read_text() == "2\n2\n2\n"


def test_the_forms_that_models_give_the_arguments(use, workspace):
    put(workspace, {"a": "a b c c"})
    *_, no_new, both, marker, same = use(
        edits(("a", "1"), old="", new=""),
        call("edit", path="a", edits='[{"old": "b", "new": 2}]'),
        edits(("c", "3"), replace_all=True),
        call("edit", path="a", old="1"),
        edits(("1", "x"), old="2", new="y"),
        edits(("1", "x"), ("2", "[key removed by goalgraph]")),
        edit("1", "1", edits=[]),
    )
    assert "`new` is missing" in no_new and "not both" in both and "not the real text" in marker and "unchanged" in same
    assert (workspace / "a").read_text() == "1 2 3 3"


def test_a_miss_says_how_the_nearest_text_differs_and_changes_nothing(use, workspace):
    put(workspace, {"a": CODE})
    *results, made = use(*(edit(old, "?") for old in MISSES), edit("cost += item.cost", "cost += item.price"))
    for result, expected in zip(results, MISSES.values(), strict=True):
        assert expected in result and "already" not in result
    assert "`new` is at line 6 already" in made and (workspace / "a").read_text() == CODE


def test_the_nearest_text_is_found_among_many_like_it(use, workspace):
    put(workspace, {"a": "".join(f"value_{n} = compute(item_{n})\n" for n in range(20_000))})
    assert use(edit("value_17171 = compote(item_17171)", ""))[0].endswith("\n17172\tvalue_17171 = compute(item_17171)")


def test_a_difference_far_into_a_long_line_is_shown(use, workspace):
    paragraph = " ".join(f"word{number}" for number in range(300))
    put(workspace, {"a": paragraph})
    [result] = use(edit(paragraph.replace("word250", "wort250"), ""))
    assert "has 'word250' where `old` has 'wort250'" in result and "word249 word250" in result and len(result) < 400


def test_neither_a_result_nor_a_miss_shows_a_secret(use, workspace):
    key = "-----BEGIN PRIVATE KEY-----\n" + "MadeUpKeyLine0123" * 4 + "\n" + "MadeUpKeyLine4567" * 4
    put(workspace, {"a": f"{key}\n-----END PRIVATE KEY-----\nurl = 'db://me:MadeUpPassword1@host'\n"})
    results = use(edit("-----END", "-----END "), edit("url = 'db://me:madeuppassword1@host'", ""))
    assert all("[key removed" in result and "MadeUp" not in result and "case" not in result for result in results)


@pytest.mark.parametrize("tool", ["write", "edit"])
def test_a_file_keeps_the_form_that_it_was_saved_in(use, workspace, tool):
    put(workspace, {form: save(TEXT) for form, save in SAVED_AS.items()})
    changed = TEXT.replace("5\n", "6 €\nmore\n")
    use(*(call("read", path=form) for form in SAVED_AS))
    results = use(*(write(it, changed) if tool == "write" else edit(TEXT, changed, it) for it in SAVED_AS))
    assert {it: (workspace / it).read_bytes() for it in SAVED_AS} == {it: SAVED_AS[it](changed) for it in SAVED_AS}
    assert all(("It keeps its" if tool == "write" else "\n3\tmore\n") in result for result in results)


def test_text_that_the_encoding_cannot_hold_is_refused(use, workspace):
    put(workspace, {"a": TEXT.encode("cp1252")})
    use(call("read", path="a"))
    for result in use(write("a", "a → b"), edit("5", "→")):
        assert "has no '→'" in result and "iconv -f cp1252 -t utf-8" in result
    assert (workspace / "a").read_bytes() == TEXT.encode("cp1252")


def test_several_edits_are_approved_as_one_and_can_be_settled_after_a_crash(thread, server, workspace):
    put(workspace, {"a": "one two"})
    arguments = {"path": "a", "edits": [{"old": "one", "new": "1"}, {"old": "two", "new": "2"}]}
    before = target_digest(str(workspace), arguments)
    server.script(worker=[call("edit", **arguments)])
    thread.run(permissions="ask")
    assert "two" in thread.reply and "as it was" in settle_by_looking(str(workspace), arguments, before)
    thread.send("approve")
    assert (workspace / "a").read_text() == "1 2"
    assert "took effect" in settle_by_looking(str(workspace), arguments, before)
