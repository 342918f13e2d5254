program squares
  implicit none
  integer :: i
  integer, allocatable :: n(:)
  n = [(i, i = 1, 10)]
  print '(i0)', sum(merge(n * n, 1, mod(n, 2) == 0))
end program
