"""CMGDB, called in its fastest ways."""

import CMGDB
import numpy as np


def leslie_boxes(theta1, theta2, p):
    def images(rectangles):
        x0, y0, x1, y1 = np.asarray(rectangles).T
        a, b = theta1 * x0 + theta2 * y0, theta1 * x1 + theta2 * y1
        least, most = np.exp(-0.1 * (x1 + y1)), np.exp(-0.1 * (x0 + y0))
        return np.column_stack([np.minimum(a * least, a * most), p * x0, np.maximum(b * least, b * most), p * x1])

    return images


def cmgdb(images, box, depth, *, start=None, deepest=None, conley=False):
    """Depths count bisections of one axis. The grid is uniform at `start`, and pruned down to `deepest`."""
    depths = (depth, deepest or depth, start or depth)
    model = CMGDB.Model(*depths, 10_000, *np.asarray(box).tolist(), lambda rectangle: images([rectangle])[0].tolist())
    model.set_batch_map(images)
    return (CMGDB.ComputeConleyMorseGraph if conley else CMGDB.ComputeMorseGraph)(model)[0]


def cmgdb_flow(field, box, depth, *, tau=1.0, steps=10, conley=False):
    """By a table of Runge–Kutta steps from every corner."""

    def advance(states):
        state, h = np.ascontiguousarray(states.T), tau / steps
        for _ in range(steps):
            a = field(state)
            b = field(state + h / 2 * a)
            c = field(state + h / 2 * b)
            state = state + h / 6 * (a + 2 * b + 2 * c + field(state + h * c))
        return state.T

    return cmgdb(CMGDB.PrecomputedBoxMap(advance, *box, depth).batch, box, depth, conley=conley)
