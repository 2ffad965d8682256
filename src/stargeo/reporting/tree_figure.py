"""tree.png: the splits from left to right, each with its evidence."""

from pathlib import Path

from stargeo.formats.colours import distinct_colours
from stargeo.methods.branching.tree import Attempt, RegionTree
from stargeo.reporting.maps import figure_at


def draw_tree(tree: RegionTree, path: Path, heading: str) -> None:
    """Draw each leaf in the colour that its region has on the map."""
    nodes = sorted(tree.nodes, key=lambda node: node.name)
    ends = [node for node in nodes if not any(n.name.startswith(node.name + ".") for n in nodes)]
    height = {
        n.name: [i for i, end in enumerate(ends) if f"{end.name}.".startswith(f"{n.name}.")]
        for n in nodes
    }
    middle = {name: (rows[0] + rows[-1]) / 2 for name, rows in height.items()}
    region_of = {tree.nodes[leaf].name: region for region, leaf in enumerate(tree.leaves)}
    colours = distinct_colours(len(region_of))
    attempts = {attempt.node: attempt for attempt in tree.attempts}
    hosts = {
        a.node.split(" + ")[1]: a.node.split(" + ")[0]
        for a in tree.attempts
        if a.verdict == "merged"
    }
    depth = max(node.level for node in nodes)
    with figure_at(path, 1.25 * depth + 3.4, min(0.42 * len(ends) + 1, 60), heading) as figure:
        axes = figure.add_subplot(xlim=(-0.1, depth + 2.4), ylim=(len(ends) - 0.4, -0.6))
        axes.set_axis_off()
        for node in nodes:
            x, y = node.level, middle[node.name]
            if node.parent is not None:
                start = middle[tree.nodes[node.parent].name]
                axes.plot([x - 1, x - 1, x], [start, y, y], color="#9aa0a6", linewidth=1, zorder=1)
            text, colour = f"{node.name}\n{_evidence(attempts.get(node.name))}", "#9aa0a6"
            if node.name in region_of:
                text = f"region {region_of[node.name] + 1}, {text}"
                colour = colours[region_of[node.name]]
            elif node in ends:
                text = f"{node.name}\nmerged into {hosts.get(node.name, 'its neighbours')}"
            axes.scatter(x, y, s=90 if node.name in region_of else 20, color=colour, zorder=2)
            axes.text(x + 0.1, y, text, fontsize=7, va="center")


def _evidence(attempt: Attempt | None) -> str:
    if attempt is None:
        return "at the depth limit"
    if attempt.p is None:
        return attempt.verdict
    figures = f"t {attempt.t:.1f}, p {attempt.p:.1g}"
    return figures if attempt.verdict == "accepted" else f"{attempt.verdict}: {figures}"
