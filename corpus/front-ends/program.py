import numba
import numpy


@numba.njit
def total(count: int) -> int:
    n = numpy.arange(1, count + 1)
    return numpy.where(n % 2 == 0, n * n, 1).sum()


print(total(10))
