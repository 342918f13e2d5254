//! The inline assembly that stands for what the IR cannot say.

use crate::input::construct::{Expansion, Segment, Template};
use crate::ir::{AtomicOperation, Type};

/// The buffer of `__builtin_setjmp` holds the frame pointer, where to resume, the stack pointer and the shadow stack's.
/// The front end stores the first and the third.
const SET_JUMP: &str = "leaq 1f(%rip), %rax; movq %rax, 8($1); xorl %eax, %eax; jmp 2f; 1: endbr64; movl $$1, %eax; 2:";
const LONG_JUMP: &str = "movq 8($0), %rax; movq 16($0), %rcx; movq ($0), %rbp; movq %rcx, %rsp; jmp *%rax";
/// `rdssp` leaves the zero alone where there is no shadow stack.
const SAVE_SHADOW_STACK: &str = "xorl %eax, %eax; rdsspq %rax; movq %rax, 24($1); ";
/// `incssp` pops at most 255 entries.
const POP_SHADOW_STACK: &str = "xorl %eax, %eax; rdsspq %rax; testq %rax, %rax; je 2f; \
    movq 24($0), %rcx; subq %rax, %rcx; jbe 2f; shrq $$3, %rcx; \
    1: movl $$255, %eax; cmpq %rax, %rcx; cmovbq %rcx, %rax; incsspq %rax; subq %rax, %rcx; ja 1b; 2: ";

pub fn template(request: Expansion) -> Option<Template> {
    let at = |segment: Segment, operand: u8| {
        format!("%{}:(${{{operand}:q}})", ["gs", "fs", "ss"][usize::from(segment.get() - 256)])
    };
    let (text, constraints) = match request {
        Expansion::Register { name: "rbp", writes: false, ty: Type::I64, .. } => ("movq %rbp, $0".to_owned(), "=r"),
        Expansion::Register { .. } => return None,
        Expansion::SetJump { has_shadow_stack } => {
            let integers = ["rbx", "rcx", "rdx", "rsi", "rdi"]
                .map(str::to_owned)
                .into_iter()
                .chain((8..16).map(|it| format!("r{it}")));
            let lost: String =
                integers.chain((0..16).map(|it| format!("xmm{it}"))).map(|it| format!(",~{{{it}}}")).collect();
            let text = [if has_shadow_stack { SAVE_SHADOW_STACK } else { "" }, SET_JUMP].concat();
            return Some((text, format!("=&{{ax}},{{di}},~{{memory}},~{{flags}}{lost}")));
        }
        Expansion::LongJump { has_shadow_stack } => {
            ([if has_shadow_stack { POP_SHADOW_STACK } else { "" }, LONG_JUMP].concat(), "{di},~{rax},~{rcx},~{memory}")
        }
        Expansion::Load(segment) => (format!("mov {}, $0", at(segment, 1)), "=r,r,~{memory}"),
        Expansion::Store(segment) => (format!("mov $1, {}", at(segment, 0)), "r,r,~{memory}"),
        Expansion::CompareExchange(segment) => {
            (format!("lock cmpxchg $3, {}", at(segment, 1)), "={ax},r,0,r,~{memory},~{flags}")
        }
        Expansion::Update(segment, operation) => {
            let (place, looped) = (at(segment, 1), "=&{ax},r,r,~{rcx},~{memory},~{flags}");
            // The operand, under the name of another register of its size, is what goes back.
            let in_loop = |mnemonic: &str| {
                format!(
                    "mov {place}, $0; 1: movq ${{2:q}}, %rcx; {mnemonic} %rax, %rcx; xchgq %rcx, ${{2:q}}; \
                     lock cmpxchg $2, {place}; xchgq %rcx, ${{2:q}}; jne 1b"
                )
            };
            match operation {
                AtomicOperation::Exchange => (format!("xchg $0, {place}"), "=r,r,0,~{memory}"),
                AtomicOperation::Add => (format!("lock xadd $0, {place}"), "=&r,r,0,~{memory},~{flags}"),
                AtomicOperation::Subtract => (format!("neg $0; lock xadd $0, {place}"), "=&r,r,0,~{memory},~{flags}"),
                AtomicOperation::And => (in_loop("andq"), looped),
                AtomicOperation::Or => (in_loop("orq"), looped),
                AtomicOperation::Xor => (in_loop("xorq"), looped),
                _ => return None,
            }
        }
    };
    Some((text, constraints.to_owned()))
}
