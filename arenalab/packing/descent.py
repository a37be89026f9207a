"""A complete depth-first search for a plan under a given height. docs/packing.md explains the method.

Buffers are stacked from the bottom up. Each step lays one on its *ground*, the top of the placed buffers that it
meets. If that leads nowhere, the buffer is *banned* from that ground and waits for another to be laid under it.

This is plain loops over arrays, so that the same code runs as Python and compiled by Numba.
"""

from typing import NamedTuple

import numpy as np

FREE, BANNED, PLACED = 0, 1, 2
EXHAUSTED = -1  # the depth after the last choice has been taken back
NONE = -1
UNREACHABLE = 2**61

# Ways to choose the section to build on next. No one of them suits every problem.
MOST_TROUBLED, FEWEST_CHOICES, LOWEST = RULES = (0, 1, 2)


class Question(NamedTuple):
    """One attempt's question. Arrays are per buffer, in order of `first`, unless marked."""

    first: np.ndarray  # alive in sections first <= s < end
    end: np.ndarray
    size: np.ndarray  # with its padding
    ceiling: np.ndarray  # the highest that its padded top may be
    priority: np.ndarray  # the highest is tried first
    trouble: np.ndarray  # per section: grows each time that the section overflows
    rule: int
    snugness: float  # the priority gained for each way in which a buffer fits the skyline


class Path(NamedTuple):
    """The choices in force, a row per depth. Going back is only a matter of using an earlier row."""

    ground: np.ndarray  # [depth, buffer]; a placed buffer's ground is its offset
    status: np.ndarray  # [depth, buffer]
    chosen: np.ndarray  # the buffer laid at this depth
    island_first: np.ndarray  # the sections that this choice can affect
    island_end: np.ndarray


class Survey(NamedTuple):
    """What follows from the choices in force, worked out afresh at every step."""

    lowest: np.ndarray  # per buffer: the lowest offset that it can still get
    level: np.ndarray  # per section: the lowest offset that any waiting buffer can get
    load: np.ndarray  # per section: the bytes waiting
    roof: np.ndarray  # per section: the highest ceiling of a waiting buffer
    choices: np.ndarray  # per section: how many buffers can be laid on its level now
    unsettled: np.ndarray  # per section: whether more could be, once a lower section has been built up
    ready: np.ndarray  # per buffer: whether it can be laid now


def descend(question: Question, path: Path, survey: Survey, depth: int, steps: int) -> int:
    """Go on from `depth` and return the depth reached: the number of buffers for a plan, `EXHAUSTED` if none exists."""
    for _ in range(steps):
        if depth == EXHAUSTED or depth == len(question.size):
            break
        ground, status = path.ground[depth], path.status[depth]
        waiting = np.nonzero(status != PLACED)[0]
        dead_end = find_lowest(question, survey, waiting, ground, status)
        if dead_end == NONE:
            dead_end = find_overflow(question, survey, waiting)
        if dead_end == NONE:
            island = first_island(question, path, depth, waiting)
            find_ready(question, survey, island, status)
            lay(
                question, path, depth, island, choose_buffer(question, survey, island, choose_section(question, survey))
            )
            depth += 1
        else:
            depth = take_back(path, depth, dead_end)
    return depth


def meet(question: Question, a: int, b: int) -> bool:
    return (a != b) & (question.first[a] < question.end[b]) & (question.first[b] < question.end[a])


def find_lowest(question: Question, survey: Survey, waiting: np.ndarray, ground: np.ndarray, status: np.ndarray) -> int:
    """Fill in `lowest`. Returns a section of a banned buffer that shows this to be a dead end, or `NONE`."""
    lowest = survey.lowest
    for b in waiting:
        lowest[b] = UNREACHABLE if status[b] == BANNED else ground[b]
    changed = True
    while changed:  # a banned buffer must lie on a waiting one, which may itself be banned
        changed = False
        for b in waiting:
            if status[b] == BANNED:
                support = UNREACHABLE
                for other in waiting:
                    if meet(question, b, other):
                        support = min(support, lowest[other] + question.size[other])
                if max(support, ground[b] + 1) < lowest[b]:
                    lowest[b] = max(support, ground[b] + 1)
                    changed = True
    for b in waiting:
        if status[b] == BANNED:
            next_above = UNREACHABLE
            for other in waiting:
                if meet(question, b, other):
                    next_above = min(next_above, lowest[other])
            if ground[b] + question.size[b] <= next_above:  # its place stays empty, so it could drop back there
                return question.first[b]
    return NONE


def find_overflow(question: Question, survey: Survey, waiting: np.ndarray) -> int:
    """Fill in `level`, `load` and `roof`. Returns a section whose waiting buffers cannot all fit, or `NONE`."""
    level, load, roof = survey.level, survey.load, survey.roof
    for s in range(len(level)):
        level[s], load[s], roof[s] = UNREACHABLE, 0, 0
    overflow = NONE
    for b in waiting:
        lowest, size, ceiling = survey.lowest[b], question.size[b], question.ceiling[b]
        if lowest + size > ceiling:
            overflow = question.first[b]
        for s in range(question.first[b], question.end[b]):
            level[s] = min(level[s], lowest)
            load[s] += size
            roof[s] = max(roof[s], ceiling)
    for s in range(len(level)):
        if load[s] and level[s] + load[s] > roof[s]:
            question.trouble[s] += 1
            overflow = s
    return overflow


def first_island(question: Question, path: Path, depth: int, waiting: np.ndarray) -> np.ndarray:
    """The earliest waiting buffers, up to the first point in time that none of them spans."""
    count, end = 1, question.end[waiting[0]]
    while count < len(waiting) and question.first[waiting[count]] < end:
        end = max(end, question.end[waiting[count]])
        count += 1
    path.island_first[depth], path.island_end[depth] = question.first[waiting[0]], end
    return waiting[:count]


def find_ready(question: Question, survey: Survey, island: np.ndarray, status: np.ndarray) -> None:
    """Fill in `ready`, `choices` and `unsettled`. A buffer is ready when nothing can come to lie under it."""
    level, choices, unsettled = survey.level, survey.choices, survey.unsettled
    for s in range(len(level)):
        choices[s], unsettled[s] = 0, False
    for b in island:
        survey.ready[b] = False
        if status[b] == FREE:
            lowest, on_level = survey.lowest[b], 0
            for s in range(question.first[b], question.end[b]):
                on_level += level[s] == lowest
            survey.ready[b] = on_level == question.end[b] - question.first[b]
            if survey.ready[b]:
                for s in range(question.first[b], question.end[b]):
                    choices[s] += 1
            elif on_level:
                for s in range(question.first[b], question.end[b]):
                    unsettled[s] |= level[s] == lowest


def choose_section(question: Question, survey: Survey) -> int:
    """The section where a mistake will show soonest. The island's lowest section always qualifies."""
    best, best_cost = NONE, np.inf
    for s in range(len(survey.level)):
        if survey.choices[s] and not survey.unsettled[s]:
            slack = survey.roof[s] - survey.level[s] - survey.load[s]
            may_stay_empty = 1 if slack else 0  # which is one more choice
            if question.rule == MOST_TROUBLED:
                cost = (survey.choices[s] + may_stay_empty) / question.trouble[s]
            elif question.rule == FEWEST_CHOICES:
                cost = survey.choices[s] + 2 * may_stay_empty + slack / survey.roof[s]
            else:
                cost = survey.level[s] + survey.choices[s] / question.trouble[s] / len(question.size)
            if cost < best_cost:
                best, best_cost = s, cost
    return best


def choose_buffer(question: Question, survey: Survey, island: np.ndarray, section: int) -> int:
    best, best_priority = NONE, -np.inf
    for b in island:
        if survey.ready[b] and question.first[b] <= section < question.end[b]:
            priority = question.priority[b] + question.snugness * count_fits(question, survey, b)
            if priority > best_priority:
                best, best_priority = b, priority
    return best


def count_fits(question: Question, survey: Survey, b: int) -> int:
    """On each side, one for touching the valley's wall and one for ending level with it: both keep the skyline flat."""
    fits = 0
    for s in (question.first[b] - 1, question.end[b]):
        wall = survey.level[s] if 0 <= s < len(survey.level) else UNREACHABLE
        if wall > survey.lowest[b]:
            fits += 2 if wall == survey.lowest[b] + question.size[b] else 1
    return fits


def lay(question: Question, path: Path, depth: int, island: np.ndarray, chosen: int) -> None:
    """Write the next row of `path`: `chosen` is placed, and the waiting buffers that it meets go above it."""
    ground, status = path.ground[depth + 1], path.status[depth + 1]
    for b in range(len(ground)):
        ground[b], status[b] = path.ground[depth, b], path.status[depth, b]
    path.chosen[depth], status[chosen] = chosen, PLACED
    top = ground[chosen] + question.size[chosen]
    for b in island:
        if meet(question, b, chosen) and ground[b] < top:
            ground[b] = top
            # Two stacked buffers of one life can swap places, and a ban says that the other order has failed.
            same_life = question.first[b] == question.first[chosen] and question.end[b] == question.end[chosen]
            if not (same_life and question.ceiling[b] <= question.ceiling[chosen]):
                status[b] = FREE


def take_back(path: Path, depth: int, dead_end: int) -> int:
    """Ban the latest choice that bears on the section `dead_end`, jumping over those made on other islands."""
    depth -= 1
    while depth != EXHAUSTED and not path.island_first[depth] <= dead_end < path.island_end[depth]:
        depth -= 1
    if depth != EXHAUSTED:
        path.status[depth, path.chosen[depth]] = BANNED
    return depth
