use super::Suite;

const SIZE: usize = 640;

const HELPERS: &str = "
@buffer = global [640 x i8] zeroinitializer
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memcpy.inline.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare i32 @bcmp(ptr, ptr, i64)
declare i32 @memcmp(ptr, ptr, i64)

; Returns a hash of the buffer, and fills it afresh.
define i64 @renew() {
entry:
  br label %loop
loop:
  %index = phi i64 [0, %entry], [%next, %loop]
  %hash = phi i64 [0, %entry], [%sum, %loop]
  %place = getelementptr i8, ptr @buffer, i64 %index
  %byte = load i8, ptr %place
  %wide = zext i8 %byte to i64
  %scaled = mul i64 %hash, 31
  %sum = add i64 %scaled, %wide
  %fresh = trunc i64 %index to i8
  store i8 %fresh, ptr %place
  %next = add i64 %index, 1
  %done = icmp eq i64 %next, 640
  br i1 %done, label %end, label %loop
end:
  ret i64 %sum
}
";

fn at(offset: usize) -> String {
    format!("ptr getelementptr (i8, ptr @buffer, i64 {offset})")
}

fn hash_after(change: impl Fn(&mut [u8])) -> u64 {
    let mut buffer: Vec<u8> = (0..SIZE).map(|index| index as u8).collect();
    change(&mut buffer);
    buffer.iter().fold(0u64, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
}

#[test]
fn copies_and_fills_touch_exactly_their_bytes() {
    let mut suite = Suite { text: HELPERS.into(), ..Suite::default() };
    for size in (0..50).chain([63, 64, 65, 127, 128, 129, 255, 257, 300]) {
        let mut add = |name: &str, operands: String, expected: u64| {
            let call = format!("call void @llvm.{name}({operands}, i64 {size}, i1 {})", size % 5 == 3);
            let body =
                format!("call i64 @renew()\n%byte = trunc i64 %x to i8\n{call}\n%r = call i64 @renew()\nret i64 %r");
            suite.add(body, [(0x1a5, expected)]);
        };
        for (name, to, from) in [("memcpy", 1, 321), ("memcpy.inline", 323, 2), ("memmove", 9, 3), ("memmove", 3, 4)] {
            let expected = hash_after(|buffer| buffer.copy_within(from..from + size, to));
            add(&format!("{name}.p0.p0.i64"), format!("{}, {}", at(to), at(from)), expected);
        }
        for (operand, byte) in [("0", 0), ("-2", 0xfe), ("%byte", 0xa5)] {
            add(
                "memset.p0.i64",
                format!("{}, i8 {operand}", at(5)),
                hash_after(|buffer| buffer[5..5 + size].fill(byte)),
            );
        }
    }
    suite.run();
}

/// The buffer repeats after 256 bytes; the input says which byte of the second copy to change, and to what.
#[test]
fn comparisons_see_every_byte() {
    let mut suite = Suite { text: HELPERS.into(), ..Suite::default() };
    type Holds = fn(std::cmp::Ordering) -> bool;
    let tests: [(&str, &str, Holds); 4] = [
        ("bcmp", "eq", |order| order.is_eq()),
        ("memcmp", "ne", |order| order.is_ne()),
        ("memcmp", "slt", |order| order.is_lt()),
        ("memcmp", "sgt", |order| order.is_gt()),
    ];
    for (size, (name, predicate, holds)) in (0..35).flat_map(|size| tests.map(|test| (size, test))) {
        let body = format!(
            "call i64 @renew()\n%index = lshr i64 %x, 8\n%byte = trunc i64 %x to i8\n\
             %place = getelementptr i8, {0}, i64 %index\nstore i8 %byte, ptr %place\n\
             %order = call i32 @{name}({1}, {0}, i64 {size})\n%test = icmp {predicate} i32 %order, 0\n\
             %r = zext i1 %test to i64\nret i64 %r",
            at(257),
            at(1)
        );
        let changes = (0..=size).flat_map(|index| [(index, 0), (index, 0xff)]);
        let order =
            |index: u64, byte: u64| if index < size { (index + 1).cmp(&byte) } else { std::cmp::Ordering::Equal };
        suite.add(body, changes.map(|(index, byte)| (index << 8 | byte, holds(order(index, byte)).into())));
    }
    suite.run();
}
