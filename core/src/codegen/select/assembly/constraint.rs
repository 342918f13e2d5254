//! LLVM's constraint strings.

use super::Refusal;
use crate::codegen::assemble::{Allows, Language};
use crate::codegen::machine::{Class, Register, RegisterSet};

/// rustc gives each register that a call may clobber an operand.
const MOST_OPERANDS: usize = 256;
const MOST_ALTERNATIVES: usize = 32;

/// One operand's part of the string.
#[derive(Clone, Copy)]
pub struct Constraint<'t> {
    pub text: &'t str,
    pub is_output: bool,
    /// It is written before all inputs are read.
    pub is_early: bool,
    /// The argument points to the operand.
    pub is_indirect: bool,
    /// A label of `asm goto`, which has no argument.
    pub is_label: bool,
    codes: &'t str,
}

/// What an operand may be under one alternative.
#[derive(Clone, Default)]
pub struct Choices<'t> {
    pub allowed: Vec<Allows>,
    /// It must be in this register, which need not be one that is allocated.
    pub named: Option<Register>,
    /// The output whose place this input shares.
    pub tied: Option<usize>,
    /// The condition of a flag output.
    pub flag: Option<&'t str>,
    /// `p`: the value is an address, which the template sees as the memory there.
    pub is_address: bool,
    /// `X`: a symbol is better named than loaded.
    pub is_anything: bool,
}

#[derive(Default)]
pub struct Constraints<'t> {
    pub operands: Vec<Constraint<'t>>,
    pub clobbered: RegisterSet,
    /// A bit for each register of the x87 stack that is clobbered, and so popped if it is an input.
    pub clobbered_floats: u8,
    pub alternatives: usize,
}

impl<'t> Constraints<'t> {
    pub fn parse(text: &'t str, language: &Language) -> Refusal<Constraints<'t>> {
        let mut constraints = Constraints { alternatives: 1, ..Constraints::default() };
        for item in text.split(',').filter(|item| !item.is_empty()) {
            if let Some(name) = item.strip_prefix("~{") {
                // The other clobbers are memory, the flags, and registers that we keep nothing in.
                let name = name.trim_end_matches('}').to_ascii_lowercase();
                constraints.clobbered |= (language.register)(&name).into_iter().collect();
                if let Some(Allows::FloatStack(Some(depth))) = language.side_registers.and_then(|it| (it.named)(&name))
                {
                    constraints.clobbered_floats |= 1 << depth;
                }
                continue;
            }
            let codes = item.trim_start_matches(['=', '&', '*', '%', '!']);
            let has = |mark: char| item[..item.len() - codes.len()].contains(mark);
            let (is_output, is_early, is_indirect, is_label) = (has('='), has('&'), has('*'), has('!'));
            constraints.operands.push(Constraint { text: item, is_output, is_early, is_indirect, is_label, codes });
            constraints.alternatives = constraints.alternatives.max(codes.split('|').count());
        }
        if constraints.operands.len() > MOST_OPERANDS || constraints.alternatives > MOST_ALTERNATIVES {
            return Err(format!("it has over {MOST_OPERANDS} operands or {MOST_ALTERNATIVES} alternatives"));
        }
        Ok(constraints)
    }
}

impl<'t> Constraint<'t> {
    pub fn choices(&self, alternative: usize, language: &Language) -> Refusal<Choices<'t>> {
        let mut rest = self.codes.split('|').take(alternative + 1).last().unwrap_or("");
        let mut choices = Choices::default();
        let unknown = || format!("the constraint `{}` is not supported", self.text);
        while let Some(&first) = rest.as_bytes().first() {
            let (skipped, length) = match rest.as_bytes() {
                [b'{', ..] => (1, rest.find('}').ok_or_else(unknown)? - 1),
                [b'^', ..] => (1, 2),
                [b'@', digit @ b'1'..=b'9', ..] => (2, usize::from(digit - b'0')),
                [b'0'..=b'9', ..] => (0, rest.bytes().take_while(u8::is_ascii_digit).count()),
                _ => (0, 1),
            };
            let code = rest.get(skipped..skipped + length).ok_or_else(unknown)?;
            rest = &rest[skipped + length + usize::from(first == b'{')..];
            match first {
                b'{' => choices.name(code, language)?,
                b'0'..=b'9' => choices.tied = Some(code.parse().map_err(|_| unknown())?),
                _ => choices.add(code, language).ok_or_else(unknown)?,
            }
        }
        Ok(choices)
    }
}

impl<'t> Choices<'t> {
    fn name(&mut self, name: &'t str, language: &Language) -> Refusal<()> {
        if let Some(condition) = name.strip_prefix("@cc") {
            self.flag = Some(condition);
            self.allowed.push(Allows::Registers(Class::Integer.registers()));
            return Ok(());
        }
        let lower = name.to_ascii_lowercase();
        self.named = (language.register)(&lower);
        self.allowed.extend(language.side_registers.and_then(|it| (it.named)(&lower)));
        if self.named.is_none() && self.allowed.is_empty() {
            Err(format!("there is no register `{name}`"))
        } else {
            Ok(())
        }
    }

    fn add(&mut self, code: &str, language: &Language) -> Option<()> {
        let (integers, any) = (Allows::Registers(Class::Integer.registers()), Allows::Symbol(|_| true));
        match code {
            "i" => self.allowed.push(any),
            "n" => self.allowed.push(Allows::Constant(|_| true)),
            "s" => self.allowed.push(Allows::Symbol(|_| false)),
            "m" | "o" | "V" | "<" | ">" => self.allowed.push(Allows::Memory),
            "g" => self.allowed.extend([any, integers, Allows::Memory]),
            "p" => self.is_address = true,
            "X" => {
                self.is_anything = true;
                self.allowed.extend([any, Allows::Registers(RegisterSet::ALL), Allows::Memory]);
            }
            // These only say what is preferred. A float constant goes in a register, where that is allowed too.
            "?" | "!" | "*" | "#" | "&" | "%" | "E" | "F" | "G" | "C" => {}
            _ => self.allowed.push((language.constraint)(code)?),
        }
        Some(())
    }

    pub fn registers(&self) -> RegisterSet {
        let of = |allows: &Allows| match *allows {
            Allows::Registers(registers) => registers,
            _ => RegisterSet::EMPTY,
        };
        self.allowed.iter().map(of).fold(RegisterSet::EMPTY, RegisterSet::union)
    }

    pub fn allows_memory(&self) -> bool {
        self.allowed.iter().any(|it| matches!(it, Allows::Memory))
    }
}
