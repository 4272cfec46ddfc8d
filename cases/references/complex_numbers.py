"""A complex array, as two real ones that each carry their own error."""

from __future__ import annotations

from dataclasses import dataclass

from cases.references.approx import Approx


@dataclass(frozen=True)
class Complex:
    real: Approx
    imag: Approx

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def __rsub__(self, number: float) -> Complex:
        return Complex(number - self.real, -self.imag)

    def __mul__(self, other: Complex) -> Complex:
        return Complex(
            self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real
        )
