#include <iostream>
#include <stdexcept>

static int checked(int n) {
  if (n % 2) throw std::domain_error("odd");
  return n * n;
}

int main() {
  int sum = 0;
  for (int n = 1; n <= 10; n++) try { sum += checked(n); } catch (const std::exception &) { sum++; }
  std::cout << sum << '\n';
}
