import sys
from collections.abc import Callable, Iterable, Iterator

MAX_CHAIN = 1000  # of objects that are freed recursively
_DONE = sys.maxsize


def components(roots: Iterable[int], children: Callable[[int], Iterable[int]]) -> Iterator[list[int]]:
    """The strongly connected components, each after all that it reaches: Tarjan's, without recursion."""
    lowest: dict[int, int] = {}  # for each node, the lowest place in `open_nodes` that it reaches
    open_nodes: list[int] = []
    for root in roots:
        if root in lowest:
            continue
        lowest[root] = 0
        open_nodes.append(root)
        path = [(root, 0, iter(children(root)))]
        while path:
            node, place, remaining = path[-1]
            for child in remaining:
                if child not in lowest:
                    lowest[child] = len(open_nodes)
                    path.append((child, len(open_nodes), iter(children(child))))
                    open_nodes.append(child)
                    break
                lowest[node] = min(lowest[node], lowest[child])
            else:
                path.pop()
                if lowest[node] < place:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[node])
                else:
                    component = open_nodes[place:]
                    del open_nodes[place:]
                    for member in component:
                        lowest[member] = _DONE
                    yield component


def overlong_chain(held: dict[int, list[int]], lengths: dict[int, int]) -> int | None:
    """A node that starts a chain of over `MAX_CHAIN`. `lengths` has those of earlier calls, and is added to.

    Nodes that hold no others may be left out of `held`. A cycle counts in full.
    """
    for component in components(held, lambda node: filter(held.__contains__, held[node])):
        length = len(component) + max(lengths.get(each, 1) for node in component for each in held[node])
        if length > MAX_CHAIN:
            return component[0]
        lengths.update(dict.fromkeys(component, length))
    return None
