import pytest

from egotsr_ros.core import SourceError
from egotsr_ros.data.shards import PairRow, read_pair_csv

HEADER = "video_path1,video_path2,task_name,target\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        for name in ("a.jpg", "b.jpg"):
            (tmp_path / name).touch()
        (tmp_path / "pairs.csv").write_bytes(text.replace("HERE", str(tmp_path)).encode(encoding))
        return read_pair_csv(tmp_path / "pairs.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'a.jpg,b.jpg,"lift, then café",img2\n',
        HEADER + 'HERE/a.jpg,HERE/b.jpg,"lift, then café",img2',
        "\ufeff" + HEADER.replace("\n", "\r\n") + ' a.jpg , b.jpg, "lift, then café", IMG2 \r\n,,,\r\n\r\n',
        "sep=;\n" + HEADER.replace(",", ";") + "a.jpg;b.jpg;lift,\xa0then café;img2\n",
        "Pairs\n\nTarget\tnote\tTask Name\tvideo_path1\tvideo_path2\nimg2\t\tlift, then café\ta.jpg\tb.jpg\n",
    ],
)
def test_however_it_was_saved_the_row_is_the_same(read, tmp_path, text):
    assert read(text) == [PairRow(tmp_path / "a.jpg", tmp_path / "b.jpg", "lift, then café", "img2")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        (HEADER, "no pairs"),
        ("video_path1,video_path2,task_name\n", "needs one column target, and has 0"),
        (HEADER + "a.jpg,b.jpg,lift,img1\na.jpg,b.jpg,lift,2\n", "line 3: target is '2'"),
        (HEADER + "a.jpg,b.jpg,lift\n", "line 2: target is ''"),
        (HEADER + "a.jpg,c.jpg,lift,img1\n", "line 2: there is no picture at 'c.jpg'"),
        (HEADER + "a.jpg,b.jpg,,img1\n", "line 2: an instruction"),
        (HEADER + "a.jpg,b.jpg,lift, then drop,img1\n", "line 2: more cells than columns"),
    ],
)
def test_a_faulty_file_names_its_cause(read, text, message):
    with pytest.raises(SourceError, match=message):
        read(text)


def test_another_encoding_is_refused_with_the_fix(read):
    with pytest.raises(SourceError, match="save it as CSV UTF-8"):
        read(HEADER + "a.jpg,b.jpg,café,img1\n", "cp1252")
