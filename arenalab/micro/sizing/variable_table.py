"""Where firmware keeps the table of resource variables: in the arena's tail, or in a small arena of its own.

Either way their values go to the main tail, since it is a kernel that asks for those.
"""

from arenalab.common.errors import KernelError
from arenalab.common.wording import count, size
from arenalab.micro.allocator import Request
from arenalab.micro.sizing.smallest import smallest_capacity
from arenalab.micro.targets.records import Records
from arenalab.settings import Settings
from arenalab.trace.micro_events import Demand, Use
from arenalab.trace.words import Section


class TableDoesNotFit(KernelError):
    """The table's own arena is too small. The real Micro logs a failed request, goes on, and crashes."""


def _requests(records: Records, slots: int) -> list[Request]:
    """With no slots, no table is made."""
    sizes = (records.variable_table, records.variable_slot * slots) if slots else ()
    return [Request(Use.VARIABLE_TABLE, bytes) for bytes in sizes]


def smallest_own_arena(records: Records, slots: int) -> int:
    """It needs an allocator of its own too."""
    asked = [records.aligned(Use.ALLOCATOR, records.allocator), *_requests(records, slots)] if slots else []
    return smallest_capacity([Demand(Section.TAIL, *request) for request in asked])[0]


def own_arena(settings: Settings, records: Records, slots: int) -> int:
    """Its size, or 0 if there is none."""
    if not (slots and settings.variable_arena):
        return 0
    return smallest_own_arena(records, slots) if settings.variable_arena == "auto" else int(settings.variable_arena)


def in_the_tail(settings: Settings, records: Records, slots: int) -> list[Request]:
    """What the table takes of the main arena: nothing if it has one of its own, which must then be large enough."""
    arena, needed = own_arena(settings, records, slots), smallest_own_arena(records, slots)
    if 0 < arena < needed:
        raise TableDoesNotFit(
            f"The variables' own arena of {size(arena)} is too small for a table of {count(slots, 'slot')}. "
            f"Give variable_arena at least {size(needed)}. A larger main arena does not help."
        )
    return [] if arena else _requests(records, slots)
