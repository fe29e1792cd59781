"""Draw docs/accuracy-against-time.png from the results that tutorials.py and records.py have stored."""

import json

from matplotlib.figure import Figure

from bench import REPOSITORY, RESULTS_PATH, create_argument_parser
from reference_tutorials import TUTORIALS

FAST_RECIPES = {"mnist": ["mnist_fast", "mnist_best"], "cifar10": ["cifar10_fast", "cifar10_93", "cifar10_94"]}
PEERS = {"mnist": "train_mnist_fast", "cifar10": "airbench93"}
PEER_ANNOTATIONS = {"airbench93": "airbench93\n(published accuracy with views,\nextrapolated time)"}
TITLES = {"mnist": "MNIST", "cifar10": "CIFAR-10"}
ACCURACY_TICKS = {"mnist": [90, 95, 98, 99, 99.5, 99.8], "cifar10": [50, 70, 80, 90, 93, 95]}
TIME_AXIS_LIMITS = {"mnist": (0.5, 300), "cifar10": (5, 3000)}
PIXELPROOF_COLOR = "#0072b2"
PEER_COLOR = "#d55e00"
# Each position of an annotation is an offset in points and a horizontal alignment.
LEFT = ((-7, 0), "right")
ABOVE = ((0, 11), "center")
BELOW = ((0, -28), "center")


def get_point(result):
    """Return the training seconds and the error rate in percent, with test-time augmentation if it was measured."""
    accuracy = (result.get("with_views") or result)["accuracy"]
    return result["seconds"], 100 - accuracy


def draw_annotated_point(axes, point, text, position, **style):
    """Draw a marker at `point`, with `text` at `position` relative to it."""
    offset, alignment = position
    axes.plot(*point, linestyle="", **style)
    axes.annotate(text, point, offset, textcoords="offset points", fontsize=9, ha=alignment, va="center")


def draw_results(axes, dataset_name, results):
    """Draw the tutorials, the fast recipes and the peer of one data set."""
    for name, tutorial in TUTORIALS.items():
        if tutorial.data != dataset_name:
            continue
        point = get_point(results[name])
        reference_point = get_point(results[f"stock {name}"])
        axes.plot(*zip(point, reference_point, strict=True), color="0.8")
        axes.plot(*reference_point, "x", color="0.3", label="Tutorial in stock PyTorch")
        style = {"marker": "o", "color": PIXELPROOF_COLOR, "fillstyle": "none"}
        draw_annotated_point(axes, point, name, LEFT, label="Tutorial in pixelproof", **style)

    recipe_points = {name: get_point(results[name]) for name in FAST_RECIPES[dataset_name] if name in results}
    axes.plot(*zip(*recipe_points.values(), strict=True), color=PIXELPROOF_COLOR, alpha=0.4)
    for name, point in recipe_points.items():
        label = "Fast recipe (CIFAR-10: with views)"
        draw_annotated_point(axes, point, name, ABOVE, marker="o", color=PIXELPROOF_COLOR, label=label)

    peer = PEERS[dataset_name]
    if peer in results:
        text = PEER_ANNOTATIONS.get(peer, peer)
        position = BELOW if peer in PEER_ANNOTATIONS else LEFT
        draw_annotated_point(axes, get_point(results[peer]), text, position, marker="s", color=PEER_COLOR, label="Peer")


def format_axes(axes, dataset_name):
    """Use logarithmic scales. The y axis is the inverted error rate, and its ticks are labeled as accuracies."""
    accuracies = ACCURACY_TICKS[dataset_name]
    error_rates = [100 - accuracy for accuracy in accuracies]
    axes.set(xscale="log", yscale="log", xlabel="Training time (seconds)", ylabel="Test accuracy (%)")
    axes.set_yticks(error_rates, map(str, accuracies))
    axes.set_title(TITLES[dataset_name])
    axes.set_ylim(1.1 * error_rates[0], 0.9 * error_rates[-1])
    axes.set_xlim(TIME_AXIS_LIMITS[dataset_name])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(color="0.93")


def main():
    create_argument_parser(__doc__).parse_args()
    results = json.loads(RESULTS_PATH.read_text())
    figure = Figure((11, 4.8), layout="constrained")
    handles_by_label = {}
    for axes, dataset_name in zip(figure.subplots(1, 2), FAST_RECIPES, strict=True):
        draw_results(axes, dataset_name, results)
        format_axes(axes, dataset_name)
        handles, labels = axes.get_legend_handles_labels()
        handles_by_label.update(zip(labels, handles, strict=True))
    figure.legend(handles_by_label.values(), handles_by_label, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(REPOSITORY / "docs/accuracy-against-time.png", dpi=110)


if __name__ == "__main__":
    main()
