"""The paper's two tables: tokenised BLEU and both readings of its accuracy, with copying as a last system."""

import argparse

import pyarrow as pa
import pyarrow.parquet as pq

import nmtkit.api

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("translations", nargs="+", help="a table for each system, the baseline's first")
parser.add_argument("--lowercase", action="store_true")
options = parser.parse_args()

tables = [pq.read_table(path) for path in options.translations]
copy = tables[0].select(["test_set", "id", "source_lang", "target_lang", "source", "reference"])
tables.append(copy.append_column("hypothesis", copy["source"]).append_column("system", pa.repeat("copy", len(copy))))
systems = [table["system"][0].as_py() for table in tables]
result = nmtkit.api.score(tables, tokenize="moses", lowercase=options.lowercase, baseline=systems[0])
rows = {
    (row["test_set"], row["source_lang"], row["target_lang"], row["system"]): row for row in result.summary.to_pylist()
}

for test, source, target in sorted({key[:3] for key in rows}):
    print(f"| {test}, {source}→{target} | BLEU | p | Exact match | Token accuracy |\n|---|--:|--:|--:|--:|")
    for system in systems:
        row = rows[test, source, target, system]
        bleu = f"{row['bleu']:.1f} [{row['bleu_low']:.1f}, {row['bleu_high']:.1f}]"
        p = "" if row.get("p_value") is None else f"{row['p_value']:.3f}"
        print(f"| {system} | {bleu} | {p} | {row['exact_match']:.1f} | {row['token_accuracy']:.1f} |")
    print()
print(f"p tests each BLEU against that of {systems[0]}. BLEU: `{result.signatures['bleu']}`")
