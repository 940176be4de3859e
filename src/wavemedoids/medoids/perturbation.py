"""Iterated local search: replace random medoids, search again, and keep the improvements."""

import numpy as np

from wavemedoids._kernels.medoids import LocalSearch, RandomGenerator
from wavemedoids.utils.types import Array

MIN_REPLACED_MEDOIDS = 2


def perturb_solution(search: LocalSearch, n_perturbations: int, rng: RandomGenerator) -> None:
    """Run `n_perturbations` rounds on a converged search. The distortion never increases."""
    state = search.state
    n_free = state.n_slots - search.n_fixed
    if n_free < MIN_REPLACED_MEDOIDS or state.compute_distortion() == 0:
        return
    for _ in range(n_perturbations):
        old_medoids, old_assignment = set(state.positions), state.get_assignment()
        n_replaced = MIN_REPLACED_MEDOIDS + int(rng.draw_uniforms(1)[0] * n_free)
        uniforms = rng.draw_uniforms(2 * n_replaced)  # for a slot and its row, alternately
        replaced_slots = [search.n_fixed + int(uniform * n_free) for uniform in uniforms[::2]]
        state.draw_medoids(replaced_slots, uniforms[1::2], by_cost=True)
        search.run_fasterpam(rng)

        slots = {position: slot for slot, position in enumerate(state.positions)}
        removed, added = old_medoids - slots.keys(), slots.keys() - old_medoids
        if not removed:
            continue
        reverted = _find_worsening_swaps(removed, added, old_assignment, state.get_assignment())
        for new, old in zip(sorted(added & reverted), sorted(removed & reverted), strict=True):
            state.apply_swap(slots[new], old)
        if reverted and reverted != removed | added:
            search.run_fasterpam(rng)


def _find_worsening_swaps(
    removed: set[int], added: set[int], old: tuple[Array, Array], new: tuple[Array, Array]
) -> set[int]:
    """Return the removed and added medoids whose exchange increased the distortion.

    `old` and `new` hold each row's medoid and cost. Medoids between which rows moved form a
    connected component. Components share no rows, so each can be kept or reverted independently.
    """
    (old_medoids, old_costs), (new_medoids, new_costs) = old, new
    components = {medoid: [medoid] for medoid in sorted(removed | added)}
    deltas, moved = dict.fromkeys(components, 0.0), np.flatnonzero(old_medoids != new_medoids)
    moves = (column[moved].tolist() for column in (old_medoids, new_medoids, new_costs - old_costs))
    for source, target, delta in zip(*moves, strict=True):
        if source in removed or target in added:
            deltas[source if source in removed else target] += delta
        if source in removed and target in added and components[source] is not components[target]:
            union = components[source] + components[target]
            components.update(dict.fromkeys(union, union))

    balanced, unbalanced = [], []  # Components that change the medoid count form a single one.
    for component in {component[0]: component for component in components.values()}.values():
        if 2 * len(removed.intersection(component)) == len(component):
            balanced.append(component)
        else:
            unbalanced += component
    worsening = [part for part in [*balanced, unbalanced] if sum(map(deltas.__getitem__, part)) > 0]
    return set().union(*worsening)
