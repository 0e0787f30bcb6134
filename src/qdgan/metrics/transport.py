"""Exact optimal transport, by successive shortest paths on whole-number masses.

A pair of texts is a small problem, for which a general solver spends more on each call than on solving.
"""

import numpy as np

from qdgan.jit import jit
from qdgan.metrics.arrays import Floats, Ints


@jit()
def transport(costs: Floats, supply: Ints, demand: Ints) -> float:
    """The least cost of moving each row's supply to meet each column's demand. Their sums are equal.

    It is quickest with no more columns than rows. `demand` is used up.
    """
    rows, columns = costs.shape
    # Each row sends only to the columns where cost less price is least for it.
    # Any prices would do to start with. These give every column some takers, which shortens the paths.
    prices = np.zeros(columns)
    for row in range(rows):
        for column in range(columns):
            prices[column] += costs[row, column] / rows
    # Column j receives amounts[j, k] from row senders[j, k], for k below counts[j].
    senders, amounts = np.empty((columns, rows), np.int32), np.empty((columns, rows), np.int64)
    counts = np.zeros(columns, np.int64)
    distances, blocked = np.empty(columns), np.empty(columns)  # blocked: infinite once a column is settled
    settled, settled_at = np.empty(columns, np.int64), np.empty(columns)
    via = np.empty(columns, np.int64)  # the row from which each column is reached
    # How each row is reached: by taking back the k-th amount of a column.
    back, back_place, seen = np.empty(rows, np.int64), np.empty(rows, np.int64), np.full(rows, -1)
    search = 0
    for source in range(rows):
        left = supply[source]
        while left > 0:
            # Dijkstra's search for the nearest column that still has demand.
            search += 1
            seen[source] = search
            for column in range(columns):
                distances[column], via[column] = costs[source, column] - prices[column], source
                blocked[column] = 0.0
            done = 0
            while True:
                nearest, reach = 0, np.inf
                for column in range(columns):
                    if distances[column] < reach:
                        nearest, reach = column, distances[column]
                if demand[nearest] > 0:
                    break
                settled[done], settled_at[done] = nearest, reach
                done += 1
                distances[nearest] = blocked[nearest] = np.inf
                for place in range(counts[nearest]):
                    row = senders[nearest, place]
                    if seen[row] == search:
                        continue
                    seen[row], back[row], back_place[row] = search, nearest, place
                    base = reach - costs[row, nearest] + prices[nearest]
                    for column in range(columns):
                        distance = base + costs[row, column] - prices[column] + blocked[column]
                        shorter = distance < distances[column]
                        distances[column] = distance if shorter else distances[column]
                        via[column] = row if shorter else via[column]
            for step in range(done):
                prices[settled[step]] -= reach - settled_at[step]

            moved, row = min(left, demand[nearest]), via[nearest]
            while row != source:
                moved = min(moved, amounts[back[row], back_place[row]])
                row = via[back[row]]
            left -= moved
            demand[nearest] -= moved
            column = nearest
            while True:
                row, place = via[column], 0
                while place < counts[column] and senders[column, place] != row:
                    place += 1
                if place == counts[column]:
                    senders[column, place], amounts[column, place] = row, 0
                    counts[column] += 1
                amounts[column, place] += moved
                if row == source:
                    break
                column, place = back[row], back_place[row]
                amounts[column, place] -= moved
                if amounts[column, place] == 0:
                    counts[column] -= 1
                    senders[column, place] = senders[column, counts[column]]
                    amounts[column, place] = amounts[column, counts[column]]
    cost = 0.0
    for column in range(columns):
        for place in range(counts[column]):
            cost += amounts[column, place] * costs[senders[column, place], column]
    return cost
