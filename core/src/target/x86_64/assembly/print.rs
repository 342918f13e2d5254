//! Prints instructions in AT&T syntax.
//!
//! Tables hold offsets into the code, so the text must assemble to as many bytes as it was printed from. Each line is
//! therefore read back, and a form that no text gives is printed as its bytes.

use std::cell::RefCell;
use std::fmt::Write;

use iced_x86::{
    ConstantOffsets, Decoder, DecoderOptions, EncodingKind, Formatter, GasFormatter, Instruction, Mnemonic, OpKind,
    Register as Named,
};

use super::X86Syntax;
use super::fields::LEGACY_PREFIXES;
use crate::codegen::assemble::{Encoded, Names, Printing, Reference, Statement, Syntax, Token, Tokens};
use crate::image::FixupKind;
use crate::target::x86_64::catalogue::CodeInfo;

/// These stand in for a symbol in a displacement, and in an immediate, while iced-x86 formats the rest.
const PLACEHOLDERS: [u64; 2] = [0x7ab1_e5e1, 0x7ab1_e5e2];
/// However an assembler shortens the branches in between, a target further away than this needs the long form.
const ALWAYS_FAR: u64 = 512;

struct Printer {
    formatter: GasFormatter,
    syntax: X86Syntax,
}

thread_local! {
    static PRINTER: RefCell<Printer> = RefCell::new(Printer::new());
}

pub fn print_instruction(printing: &mut Printing) -> Option<usize> {
    PRINTER.with_borrow_mut(|printer| printer.print(printing))
}

fn decode(code: &[u8]) -> Option<(Instruction, ConstantOffsets)> {
    let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
    let instruction = decoder.decode();
    (!instruction.is_invalid()).then(|| (instruction, decoder.get_constant_offsets(&instruction)))
}

impl Printer {
    fn new() -> Printer {
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_rip_relative_addresses(true);
        options.set_signed_immediate_operands(true);
        options.set_space_after_operand_separator(true);
        options.set_gas_show_mnemonic_size_suffix(true);
        Printer { formatter, syntax: X86Syntax::new() }
    }

    fn print(&mut self, printing: &mut Printing) -> Option<usize> {
        let (instruction, offsets) = decode(printing.code)?;
        let (length, code) = (instruction.len(), printing.code);
        let references =
            &printing.references[..printing.references.partition_point(|it| (it.offset as usize) < length)];
        let text = match instruction.op0_kind() {
            OpKind::NearBranch64 => self.branch(&instruction, references, printing),
            _ => self.ordinary(instruction, &offsets, references, &code[..length]),
        };
        if let Some(text) = text {
            printing.out.push_str(&text);
            return Some(length);
        }
        // A prefix with no effect, as the sequences for thread-local variables have, can stand alone.
        let is_prefix = LEGACY_PREFIXES.contains(&code[0]) || code[0] & 0xf0 == 0x40;
        if is_prefix && !references.is_empty() && references[0].offset != 0 {
            write!(printing.out, ".byte\t{:#x}", code[0]).ok()?;
            return Some(1);
        }
        references.is_empty().then_some(())?;
        let bytes: Vec<String> = code[..length].iter().map(|byte| format!("{byte:#04x}")).collect();
        write!(printing.out, ".byte\t{}  # {}", bytes.join(", "), self.format(&instruction)).ok()?;
        Some(length)
    }

    fn format(&mut self, instruction: &Instruction) -> String {
        let mut text = String::new();
        self.formatter.format_mnemonic(instruction, &mut text);
        if self.formatter.operand_count(instruction) != 0 {
            text.push('\t');
            self.formatter.format_all_operands(instruction, &mut text);
        }
        text
    }

    fn branch(
        &mut self,
        instruction: &Instruction,
        references: &[Reference],
        printing: &mut Printing,
    ) -> Option<String> {
        let (code, length, distance) = (instruction.code(), instruction.len(), instruction.near_branch64() as i64);
        let field = if code.is_jmp_near() || code.is_jcc_near() || code.is_call_near() { 4 } else { 1 };
        let has_prefix = length != CodeInfo::of(code).opcode_length as usize + field + usize::from(code.is_jcc_near());
        (!has_prefix && instruction.mnemonic() != Mnemonic::Xbegin).then_some(())?;
        let (target, could_be_short) = match references {
            [] => ((printing.label)(distance)?, distance.unsigned_abs() < ALWAYS_FAR),
            [reference @ Reference { kind: FixupKind::X86Call | FixupKind::X86Relative, .. }]
                if field == 4 && reference.offset as usize == length - 4 =>
            {
                let is_through_table = reference.kind == FixupKind::X86Call
                    && reference.addend == -4
                    && !reference.symbol.starts_with(".L");
                (spell(reference, if is_through_table { "@PLT" } else { "" }, 4), reference.is_in_this_section)
            }
            _ => return None,
        };
        let prefix = if could_be_short && (code.is_jmp_near() || code.is_jcc_near()) { "{disp32} " } else { "" };
        Some(format!("{prefix}{}\t{target}", format!("{:?}", instruction.mnemonic()).to_ascii_lowercase()))
    }

    fn ordinary(
        &mut self,
        mut instruction: Instruction,
        offsets: &ConstantOffsets,
        references: &[Reference],
        code: &[u8],
    ) -> Option<String> {
        (!is_disputed(&instruction)).then_some(())?;
        let plain = instruction;
        let mut replacements: Vec<(u64, String)> = Vec::new();
        for reference in references {
            let (offset, size) = (reference.offset as usize, reference.kind.size());
            let specifier = specifier_of(reference.kind)?;
            if reference.kind == FixupKind::X86DescriptorCall {
                let is_plain_call = offset == 0 && code == [0xff, 0x10];
                return is_plain_call.then(|| format!("call\t*{}(%rax)", spell(reference, specifier, 0)));
            } else if (offset, size) == (offsets.displacement_offset(), offsets.displacement_size()) {
                let is_relative = instruction.is_ip_rel_memory_operand();
                instruction
                    .set_memory_displacement64(PLACEHOLDERS[0] + if is_relative { instruction.next_ip() } else { 0 });
                replacements.push((
                    PLACEHOLDERS[0],
                    spell(reference, specifier, if is_relative { code.len() - offset } else { 0 }),
                ));
            } else if (offset, size) == (offsets.immediate_offset(), offsets.immediate_size()) && size >= 4 {
                instruction.try_set_immediate_u64(instruction.op_count() - 1, PLACEHOLDERS[1]).ok()?;
                // The dot is the start of the instruction, and the linker counts from the field.
                let text = match reference.kind {
                    FixupKind::Relative(8) => format!("{}-.{:+}", reference.symbol, reference.addend - offset as i64),
                    _ => spell(reference, specifier, 0),
                };
                replacements.push((PLACEHOLDERS[1], text));
            } else {
                return None;
            }
        }
        let mut text = self.format(&instruction);
        for (placeholder, symbol) in replacements {
            text = text.replacen(&format!("{placeholder:#x}"), &symbol, 1);
        }
        // LLVM turns operands round to reach the shorter prefix.
        let has_long_vex = plain.encoding() == EncodingKind::VEX && code[0] == 0xc4 && code[1] & 0x1f == 1;
        let is_between_registers = plain.op_kinds().all(|kind| kind != OpKind::Memory);
        let forced = if has_long_vex && is_between_registers {
            &["{vex3} "][..]
        } else {
            &["", "{disp8} ", "{disp32} ", "{evex} ", "{vex} ", "{vex3} "]
        };
        let texts = forced.iter().map(|prefix| format!("{prefix}{text}"));
        texts.into_iter().find(|text| self.reads_back(text, &plain, code, references))
    }

    fn reads_back(&mut self, text: &str, instruction: &Instruction, code: &[u8], references: &[Reference]) -> bool {
        let (mut names, mut out) = (Names::default(), Encoded::default());
        let mut statement = Statement { tokens: Tokens::new(text.as_bytes()), names: &mut names };
        let mnemonic =
            if let Token::Name(_) = statement.tokens.peek() { statement.tokens.name().unwrap_or("") } else { "" };
        if self.syntax.instruction(mnemonic, &mut statement, &mut out).is_err() || out.bytes.len() != code.len() {
            return false;
        }
        let family = |kind: FixupKind| match kind {
            FixupKind::X86Got | FixupKind::X86RexGot => FixupKind::X86FixedGot,
            FixupKind::Relative(4) => FixupKind::X86Relative,
            FixupKind::Relative(8) => FixupKind::Absolute(8),
            other => other,
        };
        let ours = out.fixups.iter().map(|it| (it.offset, it.field.relocation.map(family)));
        ours.eq(references.iter().map(|it| (it.offset, Some(family(it.kind)))))
            && (out.bytes == code
                || decode(&out.bytes).is_some_and(|(other, _)| self.format(&other) == self.format(instruction)))
    }
}

/// Assemblers differ on the prefixes of these, which change nothing.
fn is_disputed(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let registers = || (0..instruction.op_count()).map(|place| instruction.op_register(place));
    let ignores_width = matches!(
        instruction.mnemonic(),
        Movmskps
            | Movmskpd
            | Pmovmskb
            | Pextrb
            | Pextrw
            | Pinsrb
            | Pinsrw
            | Extractps
            | Lar
            | Lsl
            | Sldt
            | Str
            | Vmovmskps
            | Vmovmskpd
            | Vpmovmskb
            | Vpextrb
            | Vpextrw
            | Vpinsrb
            | Vpinsrw
            | Vextractps
    );
    ignores_width && registers().any(Named::is_gpr64)
        || registers().any(Named::is_segment_register)
        || instruction.mnemonic() == Xchg && registers().all(|it| it == Named::RAX)
}

fn specifier_of(kind: FixupKind) -> Option<&'static str> {
    use FixupKind::*;
    Some(match kind {
        Absolute(_) | Relative(_) | X86Relative | X86Signed => "",
        X86Call => "@PLT",
        SectionOffset => "@SECREL32",
        X86Got | X86RexGot | X86FixedGot => "@GOTPCREL",
        X86GeneralDynamic => "@TLSGD",
        X86LocalDynamic => "@TLSLD",
        X86ModuleOffset | ThreadOffset => "@DTPOFF",
        X86InitialExec => "@GOTTPOFF",
        X86LocalExec | X86WideLocalExec => "@TPOFF",
        X86GotEntry(_) => "@GOT",
        X86FromGot => "@GOTOFF",
        X86PltFromGot => "@PLTOFF",
        X86Size(_) => "@SIZE",
        X86Descriptor => "@TLSDESC",
        X86DescriptorCall => "@TLSCALL",
        _ => return None,
    })
}

/// `to_end` is what the assembler takes off, for the distance from the field to the end of the instruction.
fn spell(reference: &Reference, specifier: &str, to_end: usize) -> String {
    match reference.addend.wrapping_add(to_end as i64) {
        0 => format!("{}{specifier}", reference.symbol),
        addend => format!("{}{specifier}{addend:+}", reference.symbol),
    }
}
