import pyarrow as pa

from nmtkit import api

LINES = ["The student reads a book.", "", "A cook eats."]


def test_a_hugging_face_model_translates_as_by_the_command(nmtkit, marian):
    expected = nmtkit("translate", marian[0], "--beam", 1, "--format", "parquet", stdin="\n".join(LINES)).rows
    model = api.load(marian[0])
    assert model.translate(LINES, beam=1) == [row["hypothesis"] for row in expected]
    rows = model.translate_table(pa.table({"source": LINES}), beam=1).to_pylist()
    assert rows == [row | {"test_set": "table"} for row in expected]
