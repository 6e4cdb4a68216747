"""NumPyro's NUTS kernel, run as chains side by side in short stretches.

Each draw takes new inputs from their prior, and then moves the parameters at those inputs. That
keeps the data from updating them, however many stars there are.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo
from tqdm import tqdm

from galmass.dynamics.arrays import Array
from galmass.inference.fusing import in_one_kernel
from galmass.inference.runtime import in_threads, jit, on_accelerator
from galmass.inference.space import draw_inputs

STRETCH = 500
"""The most iterations in one compiled call."""

_SECONDS = 0.25  # a call should be short enough for progress to show and for Ctrl-C to act


class Draws(NamedTuple):
    """Arrays (chain, draw, ...).

    Attributes:
        y: Whitened coordinates, and then the inputs.
        diverging: Whether the transition diverged.
        heat: The mean of z dU/dz over the coordinates. It averages to one in equilibrium, and to
            more if the parameters lag behind the inputs.
    """

    y: np.ndarray
    diverging: np.ndarray
    heat: np.ndarray


class Kernel:
    """NUTS on `log_density(data, position, inputs)`, compiled once for all data of one shape.

    The data have a `space`, and the position starts with its whitened parameters.
    """

    def __init__(self, log_density: Callable[..., Array], warmup: int, **settings: Any) -> None:
        self.warmup, self._settings = warmup, settings
        self._potential = lambda data, s: lambda x: -log_density(data, x, s)
        self._init, self._step = hmc(potential_fn_gen=self._potential, algo="NUTS")
        self.start, self.advance = jit(self._start), jit(partial(in_one_kernel, self._advance))
        self.advance_all = jit(jax.vmap(self._advance, (None, 0, 0, None)))

    def _start(self, data: Any, x: Array, seed: Array) -> HMCState:
        return self._init(
            ParamInfo(x, x.sum(), x),  # each draw begins by finding the true energy and gradient
            self.warmup,
            trajectory_length=None,
            model_args=(data, jnp.zeros(data.space.inputs)),
            # Philox is JAX's quickest generator on a CPU. Naming it ignores the user's default.
            rng_key=jax.random.key(seed, impl="philox4x32"),
            **self._settings,
        )

    def _advance(
        self, data: Any, state: HMCState, inputs: Array, n: Array
    ) -> tuple[HMCState, Array]:
        """Take `n` steps. Each row of the result is a position, its divergence and its heat."""
        size = data.space.size

        def step(i: Array, carry: tuple[HMCState, Array]) -> tuple[HMCState, Array]:
            state, rows = carry
            energy, gradient = jax.value_and_grad(self._potential(data, inputs[i]))(state.z)
            state = state._replace(potential_energy=energy, z_grad=gradient)
            state = self._step(state, (data, inputs[i]))
            heat = (state.z * state.z_grad)[:size].mean()
            row = jnp.hstack([state.z[:size], state.diverging, heat])
            return state, rows.at[i].set(row)

        return jax.lax.fori_loop(0, n, step, (state, jnp.zeros((STRETCH, size + 2))))


class Chains:
    """Warmed-up chains: in threads on a CPU, and vectorised on a GPU.

    Their draws do not depend on how the work is divided.

    Attributes:
        steps: Transitions for each draw. With several, the inputs change by stages.
    """

    def __init__(
        self,
        kernel: Kernel,
        data: Any,
        starts: np.ndarray,
        rng: np.random.Generator,
        bar: tqdm,
        steps: int = 1,
    ) -> None:
        self.inputs, self.size, self.rng, self.bar = data.space.inputs, len(starts), rng, bar
        self.steps, self._length, data = steps if self.inputs else 1, 10, jax.device_put(data)
        self._last = np.zeros((self.size, 1, self.inputs))
        seeded = zip(starts, rng.integers(2**32, size=self.size), strict=True)
        self.states = in_threads(lambda pair: kernel.start(data, *pair), seeded)
        self._together = on_accelerator()
        if self._together:
            self.states = [jax.tree.map(lambda *leaves: jnp.stack(leaves), *self.states)]
        self._advance = partial(kernel.advance_all if self._together else kernel.advance, data)
        self.walk(-(-kernel.warmup // self.steps), "Warming up")

    def run(self, draws: int, label: str) -> Draws:
        """Move every chain on."""
        y, diverging, heat = self.walk(draws, label)
        kept = slice(self.steps - 1, None, self.steps)
        return Draws(y[:, kept], diverging.reshape(self.size, draws, -1).max(2), heat[:, kept])

    def walk(self, draws: int, label: str) -> Draws:
        """As `run`, but with the transitions between the draws too."""
        iterations, stages = draws * self.steps, np.arange(1, self.steps + 1)[:, None]
        self.bar.reset(iterations * self.size)
        self.bar.set_description_str(label)
        new = np.array([draw_inputs(draws, self.inputs, self.rng) for _ in range(self.size)])
        old, self._last = np.hstack([self._last, new[:, :-1]])[:, :, None], new[:, -1:]
        share = np.minimum(stages / np.ceil(0.75 * self.steps), 1)
        inputs = (old * (1 - share) + new[:, :, None] * share).reshape(
            self.size, iterations, self.inputs
        )
        parts, done = [], 0
        while done < iterations:
            n, start = min(self._length, iterations - done), time.perf_counter()
            window = np.zeros((self.size, STRETCH, self.inputs))
            window[:, :n] = inputs[:, done : done + n]
            jobs = zip(self.states, [window] if self._together else window, strict=True)
            results = in_threads(partial(self._move, n), jobs)
            self.states = [state for state, _ in results]
            parts.append(np.reshape([rows for _, rows in results], (self.size, STRETCH, -1))[:, :n])
            self._length = int(np.clip(n * _SECONDS / (time.perf_counter() - start), 1, STRETCH))
            self.bar.update(n * self.size)
            done += n
        rows = np.concatenate(parts, axis=1)
        return Draws(np.dstack([rows[..., :-2], inputs]), rows[..., -2] > 0, rows[..., -1])

    def _move(self, n: int, job: tuple[HMCState, np.ndarray]) -> tuple[HMCState, np.ndarray]:
        state, rows = self._advance(*job, n)
        return state, np.asarray(rows)

    def shorten_steps(self) -> None:
        """Halve the step size, which is the cure for divergences."""
        for i, state in enumerate(self.states):
            step_size = jax.device_put(np.asarray(state.adapt_state.step_size) / 2)
            self.states[i] = state._replace(
                adapt_state=state.adapt_state._replace(step_size=step_size)
            )
