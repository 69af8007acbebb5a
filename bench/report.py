"""The speed benchmark's results as Markdown."""

from contest import KNAPPER, Result


def runtimes(results: list[Result]) -> list[str]:
    names = (name for one in results for times in one.median_ms.values() for name in times)
    return list(dict.fromkeys(names))


def row(result: Result, threads: int, names: list[str]) -> list[str]:
    best = result.best(threads)
    cells = [result.title, f"{result.gmac:.2f}", str(threads)]
    for name in names:
        variants = result.median_ms[threads].get(name, {})
        winner = f" ({min(variants, key=variants.get)})" if len(variants) > 1 else ""
        cells.append(f"{best[name]:.2f}{winner}" if variants else "-")
    own = best.pop(KNAPPER)
    cells.append(f"{min(best.values()) / own:.2f}x" if best else "-")
    scales = threads > 1 and 1 in result.median_ms
    cells.append(f"{result.best(1)[KNAPPER] / own:.2f}x" if scales else "")
    return cells


def markdown(results: list[Result], peak: dict[str, float]) -> str:
    names = runtimes(results)
    head = ["Median ms", "GMAC", "Threads", *names, "Speed over fastest peer", "Over 1 thread"]
    rows = [head, ["---"] + ["---:"] * (len(head) - 1)]
    rows += [row(one, threads, names) for one in results for threads in one.median_ms]
    lines = [f"| {' | '.join(cells)} |" for cells in rows]
    rates = ", ".join(f"{rate:.0f} GMAC/s in {name.upper()}" for name, rate in peak.items())
    lines += ["", f"- One core's peak: {rates}."]
    for one in results:
        for threads, time in one.first_result_ms.items():
            frames = time / one.best(threads)[KNAPPER]
            lines.append(
                f"- Knapper's load to first result, {one.title}, {threads} thread(s): "
                f"{time:.1f} ms, {frames:.1f} frame times."
            )
    missing: dict[tuple[str, str], list[str]] = {}
    for one in results:
        for name, reason in one.not_timed.items():
            missing.setdefault((name, reason), []).append(one.title)
    for (name, reason), titles in missing.items():
        lines.append(f"- {name} is not timed on {'; '.join(titles)}: {reason}.")
    return "\n".join(lines)
