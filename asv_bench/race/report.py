"""The race's results as ratios, and as a chart."""

from statistics import geometric_mean

Figures = dict[str, float]
Results = dict[str, dict[str, Figures]]

COLOURS = {
    "csm": "#d9480f",
    "tensorflow": "#adb5bd",
    "onnxruntime": "#4c6ef5",
    "litert": "#2f9e44",
    "openvino": "#9c36b5",
}
LEFT, WIDTH, BAR, LONGEST = 130, 480, 13, 4


def is_narrow(runtime: str) -> bool:
    return runtime.endswith(("-int16", "-int8", "-bf16"))


def best_peer(runtimes: dict[str, Figures], key: str, any_precision: bool = False) -> float | None:
    peers = [x for x in runtimes if not x.startswith("csm") and (any_precision or not is_narrow(x))]
    return min((runtimes[peer][key] for peer in peers), default=None)


def print_ratios(results: Results) -> None:
    print("\ncsm over the best float32 peer, and csm-int8 over the best of any precision:")
    rows = [("csm", key) for key in ("warm_ms", "cold_s", "peak_mb")]
    for own, key in [*rows, ("csm-int16", "warm_ms"), ("csm-int8", "warm_ms")]:
        ratios = {
            model: runtimes[own][key] / best
            for model, runtimes in results.items()
            if own in runtimes and (best := best_peer(runtimes, key, own == "csm-int8"))
        }
        if ratios:
            each = "  ".join(f"{model} {ratio:.2f}" for model, ratio in ratios.items())
            print(f"{own:10}{key:8} geometric mean {geometric_mean(ratios.values()):.2f}  {each}")


def draw_chart(results: Results) -> str:
    """Each model's warm times as bars, on a scale where its fastest peer's is 1."""
    shapes, y = [text(LEFT, 18, "Time of a warm call, against the fastest peer's")], 30
    for model, runtimes in results.items():
        unit = best_peer(runtimes, "warm_ms") or 1
        shapes.append(text(10, y + BAR, model))
        for name in (name for name in COLOURS if name in runtimes):
            time = runtimes[name]["warm_ms"]
            length = round(min(time / unit, LONGEST) * WIDTH / LONGEST)
            box = f'x="{LEFT}" y="{y}" width="{length}" height="{BAR - 2}"'
            shapes.append(f'<rect {box} fill="{COLOURS[name]}"/>')
            cut = " (cut short)" if time / unit > LONGEST else ""
            shapes.append(text(LEFT + length + 5, y + BAR - 3, f"{name} {time:.3g} ms{cut}"))
            y += BAR
        y += BAR
    size = f'width="{LEFT + WIDTH + 210}" height="{y}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def text(x: int, y: int, words: str) -> str:
    return f'<text x="{x}" y="{y}" font-size="11">{words}</text>'
