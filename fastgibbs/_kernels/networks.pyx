"""A network with one hidden layer over some rows: its outputs, its loss, and Hamiltonian paths of its
weights.

simd/routines.h describes the arrays. The number of weights tells the number of units.
"""

from libc.stdint cimport int32_t, int64_t

import numpy as np

from .dispatch cimport FG_NETWORK_TILE, fg_network, fg_routines, routines
from .growing cimport on_cache_line

TILE = FG_NETWORK_TILE


cdef class Network:
    cdef const fg_routines* table
    cdef fg_network job
    cdef const float[:, :, ::1] inputs
    cdef const float[::1] targets
    cdef float[::1] scratch, gradient

    def __init__(
        self, str instruction_set, inputs, targets, int64_t n_rows, int32_t n_outputs, int32_t most_units
    ):
        self.table, self.inputs, self.targets = routines(instruction_set), inputs, targets
        self.gradient = np.empty(most_units * (inputs.shape[1] + n_outputs) + n_outputs, np.float32)
        self.scratch = np.empty((most_units + n_outputs) * TILE + 16 * (len(self.gradient) + 1), np.float32)
        self.job.n_rows, self.job.n_inputs, self.job.n_outputs = n_rows, inputs.shape[1], n_outputs
        self.job.inputs, self.job.targets = &self.inputs[0, 0, 0], &self.targets[0]
        self.job.scratch = <float*>on_cache_line(&self.scratch[0])

    cdef double run(self, const float[::1] weights, float* gradient, float* outputs) noexcept nogil:
        self.job.n_units = (weights.shape[0] - self.job.n_outputs) // (self.job.n_inputs + self.job.n_outputs)
        self.job.weights = &weights[0]
        return self.table.network_run(&self.job, gradient, outputs)

    def outputs(self, const float[::1] weights):
        """Rows x outputs."""
        cdef float[:, :, ::1] out = np.empty((self.inputs.shape[0], self.job.n_outputs, TILE), np.float32)
        with nogil:
            self.run(weights, NULL, &out[0, 0, 0])
        return np.swapaxes(out, 1, 2).reshape(-1, self.job.n_outputs)[: self.job.n_rows]

    def loss(self, const float[::1] weights):
        cdef double loss
        with nogil:
            loss = self.run(weights, NULL, NULL)
        return loss

    def leapfrog(
        self,
        float[::1] weights,
        float[::1] momenta,
        const float[::1] steps,
        const float[::1] precisions,
        float factor,
        int32_t n_steps,
    ):
        """Moves both in place, under the energy factor * loss + precisions . weights^2 / 2. Each weight has a
        step of its own. Returns the loss at the end."""
        cdef int32_t step
        cdef int64_t n
        cdef float share
        cdef double loss = 0
        with nogil:
            for step in range(n_steps + 1):
                loss, share = self.run(weights, &self.gradient[0], NULL), 1 if 0 < step < n_steps else 0.5
                for n in range(weights.shape[0]):
                    momenta[n] -= share * steps[n] * (factor * self.gradient[n] + precisions[n] * weights[n])
                for n in range(weights.shape[0] if step < n_steps else 0):
                    weights[n] += steps[n] * momenta[n]
        return loss
