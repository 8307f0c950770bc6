import numpy as np
import pytest

from assocmem.precision import rounding

VALUES = np.random.default_rng(0).standard_normal(40) * 10.0 ** np.arange(-20, 20)


def with_digits(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values])


@pytest.mark.parametrize("digits", range(4, 14))
def test_digits_are_found_despite_wrong_and_missing_entries(digits):
    some = with_digits(VALUES, digits)
    some[:10], some[10:13], some[13:15] = VALUES[:10], np.nan, 0
    assert rounding(some, 4) == pytest.approx(0.5 * 10.0 ** (1 - digits))


def test_exact_values_single_precision_and_whole_numbers():
    counts = np.random.default_rng(1).integers(10**5, 10**6, 40).astype(float)
    assert rounding(VALUES, 4) == rounding(with_digits(VALUES, 2), 4) == rounding(counts, 4) == 0
    assert rounding(VALUES.astype(np.float32).astype(float), 4) == 6e-8
    assert rounding(with_digits(counts, 4), 4) == pytest.approx(5e-4)
