extern fn printf(format: [*:0]const u8, ...) c_int;

fn checked(n: u32) error{Odd}!u32 {
    return if (n % 2 == 1) error.Odd else n * n;
}

pub fn main() void {
    var sum: u32 = 0;
    for (1..11) |n| sum += checked(@intCast(n)) catch 1;
    _ = printf("%u\n", sum);
}
