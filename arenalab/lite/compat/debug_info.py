"""What ArenaPlanner can tell about its two arenas."""

from arenalab.common.wording import short_name
from arenalab.graph.model import Kind
from arenalab.lite.planner import ArenaPlanner
from arenalab.packing.problem import NEVER


def base_pointer(planner: ArenaPlanner, kind: Kind) -> int:
    buffer = {Kind.ARENA: planner.arena.buffer, Kind.PERSISTENT: planner.persistent_arena.buffer}.get(kind)
    return 0 if buffer is None else buffer.ctypes.data


def get_alloc_info(planner: ArenaPlanner) -> tuple[int, int]:
    """The bytes committed for the main arena and for the persistent one."""
    return planner.arena.committed, planner.persistent_arena.committed


def dump_debug_info(planner: ArenaPlanner) -> str:
    lines = []
    for kind, committed in zip((Kind.ARENA, Kind.PERSISTENT), get_alloc_info(planner), strict=True):
        lines.append(f"{kind.value}: {committed} bytes")
        for a, name in sorted((a, t.name) for t, a in planner.allocations.items() if t.kind is kind):
            life = f"nodes {a.first} to {'the end' if a.last == NEVER else a.last}"
            lines.append(f"  {a.offset:>10} to {a.end:<10} {life:<24} tensor {a.tensor.index} {short_name(name)}")
    return "\n".join(lines)
