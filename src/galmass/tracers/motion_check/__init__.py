"""The test that a catalog's motions show the Sun's reflex, and scatter as their errors state."""
