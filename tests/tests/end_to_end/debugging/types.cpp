extern "C" void stop();

namespace shapes {
enum class Kind : unsigned char { Round = 200, Square };
inline namespace version { int made = 3; }
struct Base {
  int id = 1;
  virtual int area() const { return 0; }
  static const int limit = -5;
  static long count;
};
long Base::count = 9;
struct Left : virtual Base { int left = 2; };
template <class T, int N> struct Box : Left {
  T sides[N];
  int area() const override {
    int product = sides[0] * sides[1];
    stop();
    return product;
  }
};
}

struct Owned {
  int value;
  Owned(int value) : value(value) {}
  Owned(const Owned &other) : value(other.value + 1) {}
};

Owned pass(Owned indirect, const int &referred) {
  Owned returned(indirect.value + referred);
  stop();
  stop();
  return returned;
}

int main() {
  using namespace shapes;
  Box<short, 2> box;
  box.sides[0] = 6, box.sides[1] = 7;
  Base *base = &box;
  Kind kind = Kind::Round;
  int Left::*member = &Left::left;
  auto add = [captured = 10](int more) { return captured + more; };
  int area = base->area();
  Owned original(20);
  return pass(original, area).value + add(made) == 0;
}
