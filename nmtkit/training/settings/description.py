"""Saying what a run will do with each piece of text, and why any is unused."""

from collections.abc import Iterator, Sequence

from nmtkit.runtime.progress import counted
from nmtkit.training.data.texts import Dataset
from nmtkit.training.settings.plan import Plan


def amounts(plan: Plan) -> str:
    pairs, mono = (sum(map(len, kind.values())) for kind in (plan.texts.parallel, plan.texts.mono))
    sizes = {"pair": pairs // 2, "monolingual sentence": mono}
    return " and ".join(counted(size, noun) for noun, size in sizes.items() if size)


def pieces_of_text(plan: Plan) -> Iterator[str]:
    data, texts = plan.data, plan.texts
    for a, b in data.pairs:
        sides = [texts.parallel[x] for x in ((a, b), (b, a)) if x in texts.parallel]
        if not plan.method.translates:  # a side may stand in for monolingual text
            sides += [texts.mono[x] for x in (a, b) if data.main_text(x) == data.name("train", (a, b))]
        yield _line(plan, f"{a}-{b}", data.size(data.name("train", (a, b))), "pair", sides, "pairs")
    for x in data.monolingual:
        own = [texts.mono[x]] if x in texts.mono else []
        yield _line(plan, x, data.size(f"mono.{x}"), "monolingual sentence", own, "mono")
    for a, b in (pair for pair in texts.word_list if pair[0] < pair[1]):
        sides = [texts.word_list[a, b], texts.word_list[b, a]]
        yield _line(plan, f"{a}-{b}", len(sides[0]), "listed word", sides, "word list")


def _line(plan: Plan, name: str, size: int, noun: str, datasets: Sequence[Dataset], kind: str) -> str:
    uses: dict[str, set[str]] = {}
    for objective, direction, text in plan.method.uses(plan.texts):
        if text in datasets:
            uses.setdefault(objective.title, set()).add(objective.label(direction))
    if uses:
        told = "; ".join(f"{title} {', '.join(sorted(directions))}" for title, directions in uses.items())
        share = f"{len(datasets[0]):,} of " if len(datasets[0]) < size else ""  # by --pairs or batch.longest
        return f"  {name}, {share}{counted(size, noun)}: {told}"
    if not plan.method.reads(kind):
        why = f"{plan.config.method} training does not read such text (see --method)"
    else:
        why = (
            f"--to {plan.config.to} does not need it"
            if plan.config.to
            else "this method needs pairs in that language too"
        )
    return f"  {name}, {counted(size, noun)}: unused, as {why}"
