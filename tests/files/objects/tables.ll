; A table of integers reads the same wherever its plain run ends.

@halves = constant [6 x i16] [i16 1, i16 -2, i16 65537, i16 0, i16 256, i16 0]
@words = constant [6 x i32] [i32 0, i32 123456789, i32 u0x10, i32 4,i32 5, i32 -6]
@wide = constant { i8, [5 x i64] } { i8 9, [5 x i64] [i64 1, i64 -9223372036854775807, i64 3 ; three
, i64 ptrtoint (ptr @halves to i64), i64 5] }
@zeros = global [3 x i32] [i32 0, i32 0, i32 0]

; readelf: .bss NOBITS

; run: half(1) == 65534
; run: half(2) == 1
; run: half(4) == 256
; run: half(5) == 0
define i32 @half(i64 %index) {
  %place = getelementptr i16, ptr @halves, i64 %index
  %half = load i16, ptr %place
  %wide = zext i16 %half to i32
  ret i32 %wide
}

; run: word(1) == 123456789
; run: word(2) == 16
; run: word(4) == 5
; run: word(5) == -6
define i32 @word(i64 %index) {
  %place = getelementptr i32, ptr @words, i64 %index
  %word = load i32, ptr %place
  ret i32 %word
}

; run: member(2) == -9223372036854775807
; run: member(3) == 3
; run: member(5) == 5
define i64 @member(i64 %index) {
  %place = getelementptr i64, ptr @wide, i64 %index
  %member = load i64, ptr %place
  ret i64 %member
}

; ---

@long = constant [2 x i32] [i32 1, i32 2, i32 3] ; error: too many members

; ---

@short = constant [3 x i32] [i32 1, i32 2] ; error: too few members
