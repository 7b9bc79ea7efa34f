"""Text in, and files replaced whole or not at all."""

import gzip
import os

import numpy as np
import pytest
from oracles import assert_same_model, family_model

from trellium import HMM, FileError, files
from trellium.data.reading import SPACE, read_sequences
from trellium.model.pair import model_files


@pytest.mark.parametrize("seed", range(6))
def test_lines_survive_any_block_size(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    lines = [
        "".join(rng.choice([*"aé字😀\u2028\x0c\x85 "], size)) for size in rng.integers(9, size=40)
    ]
    path = tmp_path / ("t.txt.GZ" if seed % 2 else "t.txt")
    with files.write_text(path) as stream:
        stream.write("\ufeff" + "".join(line + ["\n", "\r\n", "\r"][seed % 3] for line in lines))
    monkeypatch.setattr(files, "_BLOCK_BYTES", seed + 1)
    assert list(files.read_lines(path)) == list(enumerate(lines, 1))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t", "a\nb\né\n".encode("latin-1"), "line 3: not utf-8 text.*encoding="),
        ("t", "a b".encode("utf-16-le"), "line 1: a NUL.*encoding="),
        ("t.gz", gzip.compress(b"abc" * 99, mtime=0)[:-9], "not a whole gzip"),
        ("t", b"a\n" + b"x" * 2000, "line 2: the line is longer than the limit"),
    ],
)
def test_unreadable_text_is_named(name, content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 1000)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileError, match=message):
        list(files.read_lines(tmp_path / name))


def test_a_failure_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), files.write_text(path) as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out", "earlier")]


def test_a_replaced_file_keeps_its_links_and_privacy(tmp_path):
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    with files.write_text(link) as stream:
        stream.write("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("cat\n\ne\u0301t\n", None, ["cat", "ét"]),
        ("the cat\nsat\n", None, [["the", "cat"], ["sat"]]),
        ("the  cat \n", "char", [f"the{SPACE}cat"]),
    ],
)
def test_text_as_words_or_characters(text, unit, expected, tmp_path):
    (tmp_path / "t").write_text(text, "utf-8")
    assert list(map(list, read_sequences(tmp_path / "t", unit=unit))) == list(map(list, expected))


def test_a_model_can_go_to_a_device_an_open_file_or_gzip(tmp_path):
    model = family_model("full")
    model.save(os.devnull)
    with (tmp_path / "open").open("ab") as stream:
        model.save(f"/dev/fd/{stream.fileno()}")
    model.save(tmp_path / "m.hmm.gz")
    (tmp_path / "unpacked").write_bytes(gzip.decompress((tmp_path / "m.hmm.gz").read_bytes()))
    (tmp_path / "misnamed.gz").write_bytes((tmp_path / "unpacked").read_bytes())
    for name in ("open", "m.hmm.gz", "unpacked", "misnamed.gz"):
        assert_same_model(HMM.load(tmp_path / name), model)


def test_an_output_may_be_no_input_under_any_name(tmp_path, monkeypatch):
    family_model("categorical").save_text(tmp_path / "m")
    for model in ("m", "m.trans"):
        with pytest.raises(FileError, match="an input too"):
            files.check_output(tmp_path / "m.emit", *model_files(tmp_path / model))
    with (tmp_path / "m.emit").open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        files.check_output(tmp_path / "m.trans", "-")
        with pytest.raises(FileError, match="an input too"):
            files.check_output(tmp_path / "m.emit", "-")


def test_a_name_may_not_promise_another_format(tmp_path):
    files.check_extension("out.CSV.gz", "a table", ".csv")
    files.check_extension("out.v2", "a table", ".csv")
    with pytest.raises(FileError, match=r"a table, not \.json"):
        files.check_extension("out.json.gz", "a table", ".csv")
    with pytest.raises(FileError, match=r"not as \.xz"):
        files.check_output(tmp_path / "out.csv.xz")


@pytest.mark.parametrize(
    ("name", "text", "options", "count"),
    [
        ("d.obs", "a b b\nb a a\na a b\nb b a\n", {"format": "text"}, 4),
        ("d.obs", "a b b\nb a a\na a b\nb b a\n", {"format": "obs"}, 2),
        ("d.txt", "1.5\n2.25\n-3.0\n4.5\n", {"format": "csv"}, 1),
    ],
)
def test_lines_that_may_be_something_else_are_questioned(name, text, options, count, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(FileError, match=f"format={options['format']!r}"):
        read_sequences(tmp_path / name)
    assert len(read_sequences(tmp_path / name, **options)) == count


def test_numbers_in_a_file_match_a_model_s_numbers(tmp_path):
    (tmp_path / "d.obs").write_text("\n0 4 ? 1\n")
    model, data = family_model("categorical"), read_sequences(tmp_path / "d.obs", missing="?")
    assert model.score(data) == model.score([[0, 4, None, 1]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_is_dropped_in_any_encoding(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("\ufeffa b\r\n".encode(encoding))
    assert list(files.read_lines(tmp_path / "a.txt", encoding)) == [(1, "a b")]
