"""FASTA in, and BED or bedGraph out."""

import gzip
import os
import threading
from itertools import groupby

import numpy as np
import pytest

from trellium import HMM, Categorical, FileError, read_sequences

CLEAN = ">one first record\nGGCCGCGCGG\nCCATATNNAT\nTATA\n>two\nATTATRCG\n"
LETTERS = [
    [*"GGCCGCGCGGCCATAT", None, None, *"ATTATA"],
    [*"ATTAT", None, *"CG"],
]
BED = "one\t0\t12\tGC\none\t12\t24\tAT\ntwo\t0\t8\tAT\n"


def model(symbols="ACGT"):
    table = [[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1]]
    steps = [[0.99, 0.01], [0.01, 0.99]]
    return HMM([0.5, 0.5], steps, Categorical(table, symbols), states=["AT", "GC"])


@pytest.fixture
def saved(tmp_path):
    model().save(tmp_path / "m.hmm")
    (tmp_path / "a.fa").write_text(CLEAN)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.fa", CLEAN),
        ("a.FASTA.gz", CLEAN.lower()),
        ("a.fna", "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip()),
        ("a.txt", "\n; a comment\n" + CLEAN.replace("\n", " \n\n")),
        ("a.csv", CLEAN),
        ("a", "> one\nGGCCG CGCGG ccatat-nATTATA\n>two\n;note\nATTAT\nyCG"),
    ],
)
def test_every_spelling_reads_alike(tmp_path, name, text):
    data = text.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    read = read_sequences(tmp_path / name)
    assert [sequence.tolist() for sequence in read] == LETTERS
    assert (read.names, read.values.itemsize) == (["one", "two"], 1)


def test_records_span_blocks_and_lines_are_counted(tmp_path):
    body = ("ACGT" * 15 + "\n") * 20_000
    (path := tmp_path / "a.fa").write_text(f">a\n{body}>\n>c\n{body}")
    read = read_sequences(path)
    assert (read.names, read.lengths.tolist()) == (["a", "2", "c"], [1_200_000, 0, 1_200_000])
    path.write_text(f">a\n{body}>b\n{body}AC1T\n")
    with pytest.raises(FileError, match="line 40003: '1' is no letter"):
        read_sequences(path)
    path.write_text("\nACGT\n>a\nAC\n")
    with pytest.raises(FileError, match="line 2: a FASTA file must begin with >"):
        read_sequences(path)


def test_a_protein_keeps_its_asparagine_and_prose_is_no_fasta(tmp_path):
    (tmp_path / "p.fa").write_text(">p\nMNELRXQ*\n")
    assert read_sequences(tmp_path / "p.fa")[0].tolist() == [*"MNELR", None, "Q", "*"]
    (tmp_path / "mail.txt").write_text("> you wrote\nand I answer\n")
    assert read_sequences(tmp_path / "mail.txt")[0].tolist() == [">", "you", "wrote"]
    (tmp_path / "a.csv").write_text(">50kg\n12\n7\n")
    assert read_sequences(tmp_path / "a.csv").values.tolist() == [[12], [7]]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert [sequence.tolist() for sequence in read_sequences(pipe)] == LETTERS


def test_decode_and_score(command, cli, tmp_path, saved):
    assert command("decode", "a.fa", "-m", "m.hmm") == BED
    assert cli("decode", "-", "-m", "m.hmm", stdin=CLEAN).stdout == BED
    model("acgt").save(tmp_path / "small.hmm")
    command("decode", "a.fa", "-m", "small.hmm", "-o", "s.bed")
    assert (tmp_path / "s.bed").read_text() == BED
    scores = command("score", "a.fa", "-m", "m.hmm").split()
    np.testing.assert_allclose(list(map(float, scores)), model().score(LETTERS))
    assert "one,13,24,12,AT" in command("decode", "a.fa", "-m", "m.hmm", "--segments")


@pytest.mark.parametrize(
    ("options", "method", "state"),
    [((), "posteriors", 1), (("--state", "AT", "--probabilities", "filtered"), "filtered", 0)],
)
def test_bedgraph_has_a_state_s_probability(command, tmp_path, saved, options, method, state):
    command("decode", "a.fa", "-m", "m.hmm", "-o", "p.bedGraph", *options)
    lines = [line.split("\t") for line in (tmp_path / "p.bedGraph").read_text().splitlines()]
    tables = getattr(model(), method)(LETTERS)
    for (_, own), table in zip(groupby(lines, lambda line: line[0]), tables, strict=True):
        values = [float(p) for _, start, end, p in own for _ in range(int(start), int(end))]
        np.testing.assert_allclose(values, table[:, state], atol=0.00051)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (">a\nAC\n>a\nGT\n", (), "two sequences are called 'a'"),
        (">a\nAC\n>p\nMELP\n", (), "line 3: position 2: unknown symbol 'E'"),
        (CLEAN, ("--best", 2), "a table, not .bed"),
        (CLEAN, ("--state", "GC"), "--state goes with"),
        (CLEAN, ("--keep", "x", "--format", "fasta"), "only a table has columns"),
    ],
)
def test_what_is_refused_leaves_no_file(command, tmp_path, saved, text, options, message):
    (tmp_path / "a.fa").write_text(text)
    result = command("decode", "a.fa", "-m", "m.hmm", "-o", "s.bed", *options, fails=True)
    assert message in result
    assert not (tmp_path / "s.bed").exists()


def test_lambda_has_seven_segments(command, tmp_path, data):
    genome = data / "genomes" / "lambda.fa.gz"
    command("fit", genome, "--states", 2, "-o", "m.hmm")
    command("decode", genome, "-m", "m.hmm", "-o", "s.bed")
    lines = [line.split("\t") for line in (tmp_path / "s.bed").read_text().splitlines()]
    assert len(lines) == 7
    assert [line[1] for line in lines] + ["48502"] == ["0"] + [line[2] for line in lines]
