"""Label files and tensor text files, as people and their programs save them."""

from pathlib import Path

import numpy as np
import pytest

from support.cli.models import HOSTILE, SPELT_OUT, echo

NAMES = ["crème brûlée", "tabby, tabby cat", "7 Up"]
VALUES = [[1.5, -2, 3], [400, 0.25, 6]]


def lines(pattern, start=0, names=NAMES):
    return "".join(pattern.format(index, name) for index, name in enumerate(names, start))


def labelling(text, scores=(3, 2, 1), encoding="utf-8"):
    """The command line that ranks these scores with these labels."""
    Path("étiquettes 1.txt").write_bytes(text.encode(encoding))
    np.save("x.npy", np.float32([scores]))
    files = "--input", "x.npy", "--labels", "étiquettes 1.txt"
    return "run", echo([1, len(scores)]), "--backends", "CpuRef", *files


@pytest.mark.parametrize(
    "text",
    [
        lines("{1}\n"),
        lines("{1}\n").rstrip(),
        lines("{1}\r\n"),
        lines("{1}\r"),
        "\ufeff" + lines("{1}\r\n"),
        lines("{1}\n") + "\n \n\n",
        "\n" + lines(" {1}\t\n\n"),
        lines('"{1}"\n'),
        lines("{} {}\n"),
        lines("  {}  {}\r\n", start=1),
        lines("{}\t{}\n"),
        lines("{}:{}\n"),
        lines("{}. {}\n", start=1),
        "\ufeff" + lines('{},"{}"\r\n'),
        "".join(reversed(lines("{} {}\n").splitlines(keepends=True))),
        "{" + lines("{}: '{}',\n ").rstrip(",\n ") + "}",
        "background\n" + lines("{1}\n"),
    ],
)
def test_a_label_file_gives_the_clean_names(armnn, text):
    (top,) = armnn.json(*labelling(text))["top"]
    assert [(each["class_index"], each["label"]) for each in top] == list(enumerate(NAMES))


@pytest.mark.parametrize("pattern", ["{1}\n", "{} {}\n"])
def test_1000_labels_fit_1001_classes(armnn, pattern):
    text = lines(pattern, names=[f"thing{index}" for index in range(1000)])
    (top,) = armnn.json(*labelling(text, [2000, *range(1000)]))["top"]
    expected = ["background", "thing999", "thing998", "thing997", "thing996"]
    assert [each["label"] for each in top] == expected


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("cat\ndog\n", "utf-8", "has 2 labels, which fit the scores of no output ('y' [1,3])"),
        ("label\n" + lines("{1}\n"), "utf-8", "no heading"),
        ("\n\n", "utf-8", "holds no labels"),
        ('["a", "b", "c"]', "utf-8", "is JSON; save its labels as text"),
        ('{"id2label":\n{"0": "a", "1": "b", "2": "c"}}', "utf-8", "is JSON"),
        (lines("{1}\n"), "utf-16", "save it again as UTF-8"),
        (lines("{1}\n"), "cp1252", "save it again as UTF-8"),
    ],
)
def test_a_label_file_that_does_not_fit_is_explained(armnn, text, encoding, cause):
    assert cause in armnn.refusal(*labelling(text, encoding=encoding))


def test_quantised_scores_are_ranked_as_real_numbers(armnn):
    Path("x.txt").write_text("-128 64 -64")
    Path("labels.txt").write_text("a\nb\nc")
    model = echo([1, 3], "int8", 1 / 256, -128)
    report = armnn.json("run", model, "--backends=CpuRef", "-i", "x.txt", "--labels", "labels.txt")
    (top,) = report["top"]
    assert [(each["label"], each["score"]) for each in top] == [("b", 0.75), ("c", 0.25), ("a", 0)]


def test_no_break_spaces_and_joiners_are_shown_as_they_are(armnn):
    names = ["café\xa0crème", "a\u200cb", "c"]
    text = armnn(*labelling(lines("{1}\n", names=names)))
    assert all(name in text for name in names)


def test_hostile_labels_stay_text(armnn):
    text = armnn(*labelling(HOSTILE + "\nthird"))
    assert SPELT_OUT.partition("\\n")[0] in text
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["x.txt", "mesure é.CSV"])
@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 3 400 0.25 6",
        "1.5,-2,3,400,0.25,6\n",
        "1.5, -2, 3,\n400, 0.25, 6,\n",
        "1.5\n-2\n3\n400\n0.25\n6\n\n",
        "\ufeff1.5;-2;3\r\n400;0.25;6\r\n;;\r\n",
        "1.5\t\N{MINUS SIGN}2\t+3\n4E+02\t.25\t6.\n",
        '"1.5","-2","3"\n"400","0.25","6"\n',
        "[[  1.5   -2.     3.  ]\n [400.     0.25   6.  ]]",
        "# from numpy.savetxt\n1.5e+00 -2.0e+00 3.0e+00\n4.0e+02 2.5e-01 6.0e+00\n",
    ],
)
def test_a_tensor_text_file_gives_the_clean_values(armnn, name, text):
    Path(name).write_bytes(text.encode())
    assert armnn.result(echo([None, 3]), name).tolist() == VALUES


def test_large_integers_keep_every_digit(armnn):
    Path("x.txt").write_text("9007199254740993, 2.0")
    assert armnn.result(echo([2], "int64"), "x.txt").tolist() == [9007199254740993, 2]


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        ("1 2 3", ["float32"], "holds 3 numbers, but an input of shape [1,4] takes 4"),
        ("a,b,c,d\n1,2,3,4", ["float32"], "line 1: 'a' is not a number"),
        ("1,5;2,5", ["float32"], "commas seem to be inside numbers"),
        ("1,5 2,5", ["float32"], "commas seem to be inside numbers"),
        ("1,,2,3,4", ["float32"], "a value is missing"),
        ("1,2,3,4\n#N/A,6,7,8", ["float32"], "line 2: a cell holds the error #N/A"),
        ("1,2,3,4,#DIV/0!", ["float32"], "holds the error #DIV/0!"),
        ("1 2 3 1e60", ["float32"], "do not fit"),
        ("# nothing", ["float32"], "holds no numbers"),
        ("1\n2\n3\n256", ["uint8"], "line 4: the input takes whole numbers from 0 to 255"),
        ("0.1 0.2 0.3 0.4", ["int8", 0.1], "quantise them"),
    ],
)
def test_a_tensor_text_file_that_is_unclear_is_explained(armnn, text, kind, cause):
    Path("x.txt").write_text(text)
    assert cause in armnn.refusal("run", echo([1, 4], *kind), "--backends=CpuRef", "-i", "x.txt")
