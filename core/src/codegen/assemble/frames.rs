//! The `.cfi` directives.

use super::expression::{Place, Term};
use super::fault::{Fault, Parsed};
use super::reader::Reader;
use super::source::Spot;
use super::tokens::{Token, Tokens};
use crate::image::{FrameRule, FrameTraits};

/// The encoding of a pointer that is not there.
const OMITTED: u8 = 0xff;
const ARGUMENTS_SIZE: u8 = 0x2e;

/// From `.cfi_startproc` to `.cfi_endproc`, or what a compiled function's templates add to its own entry.
#[derive(Default)]
pub struct Frame {
    pub start: Place,
    /// `None` for a compiled function's.
    pub end: Option<Place>,
    pub is_compiled: bool,
    pub traits: FrameTraits,
    /// Each with its encoding.
    pub personality: Option<(u8, Term)>,
    pub exception_table: Option<(u8, Term)>,
    pub rules: Vec<(Place, FrameRule)>,
    pub spot: Spot,
}

impl Reader {
    pub fn open_frame(&mut self, is_compiled: bool) -> usize {
        self.out.frames.push(Frame { start: self.here(), is_compiled, spot: self.spot(0), ..Frame::default() });
        self.open_frames.insert(self.sections.current, self.out.frames.len() - 1);
        self.out.frames.len() - 1
    }

    pub fn frame_directive(&mut self, name: &str, tokens: &mut Tokens) -> Parsed<bool> {
        let Some(what) = name.strip_prefix(".cfi_") else { return Ok(false) };
        let (here, open) = (self.here(), self.open_frames.get(&self.sections.current).copied());
        let is_compiled = open.is_some_and(|index| self.out.frames[index].is_compiled);
        match (what, open) {
            // Debuggers read `.eh_frame` too.
            ("sections", _) => tokens.skip_rest(),
            ("startproc" | "endproc" | "personality" | "lsda" | "b_key_frame", _) if is_compiled => {
                return Err(Fault::new(0, format!("`{name}` is not supported within a compiled function")));
            }
            ("startproc", None) => {
                let index = self.open_frame(false);
                self.out.frames[index].traits.starts_empty = tokens.eat_word("simple");
            }
            ("startproc", Some(_)) => return Err(Fault::new(0, "the last `.cfi_startproc` has no `.cfi_endproc`")),
            (_, None) => return Err(Fault::new(0, format!("`{name}` has no `.cfi_startproc` in this section"))),
            ("endproc", Some(index)) => {
                self.out.frames[index].end = Some(here);
                self.open_frames.remove(&self.sections.current);
            }
            ("personality", Some(index)) => self.out.frames[index].personality = self.encoded_pointer(tokens)?,
            ("lsda", Some(index)) => self.out.frames[index].exception_table = self.encoded_pointer(tokens)?,
            ("signal_frame", Some(index)) => self.out.frames[index].traits.is_signal = true,
            ("b_key_frame", Some(index)) => self.out.frames[index].traits.signs_with_b_key = true,
            ("return_column", Some(index)) => {
                self.out.frames[index].traits.return_address_column = Some(self.dwarf_register(tokens)?);
            }
            (_, Some(index)) => loop {
                let Some(rule) = self.frame_rule(what, tokens)? else { return Ok(false) };
                let takes_list = matches!(rule, FrameRule::Restore(_) | FrameRule::Undefined(_));
                self.out.frames[index].rules.push((here, rule));
                if !(takes_list && tokens.eat(b',')) {
                    break;
                }
            },
        }
        Ok(true)
    }

    fn frame_rule(&mut self, what: &str, tokens: &mut Tokens) -> Parsed<Option<FrameRule>> {
        let mut pair = |rule: fn(u16, i32) -> FrameRule, is_factored: bool| {
            let register = self.dwarf_register(tokens)?;
            tokens.expect(b',')?;
            let (start, offset) = (*tokens, self.number::<i32>(tokens)?);
            if is_factored && offset % 4 != 0 {
                return Err(start.fault("this offset must be a multiple of 4"));
            }
            Ok(rule(register, offset))
        };
        Ok(Some(match what {
            "def_cfa" => pair(FrameRule::Cfa, false)?,
            "offset" => pair(FrameRule::Offset, true)?,
            "rel_offset" => pair(FrameRule::OffsetFromCfaRegister, true)?,
            "val_offset" => pair(FrameRule::ValueOffset, true)?,
            "def_cfa_register" => FrameRule::CfaRegister(self.dwarf_register(tokens)?),
            "def_cfa_offset" => FrameRule::CfaOffset(self.number(tokens)?),
            "adjust_cfa_offset" => FrameRule::AdjustCfaOffset(self.number(tokens)?),
            "restore" => FrameRule::Restore(self.dwarf_register(tokens)?),
            "undefined" => FrameRule::Undefined(self.dwarf_register(tokens)?),
            "same_value" => FrameRule::SameValue(self.dwarf_register(tokens)?),
            "register" => {
                let saved = self.dwarf_register(tokens)?;
                tokens.expect(b',')?;
                FrameRule::Register(saved, self.dwarf_register(tokens)?)
            }
            "remember_state" => FrameRule::RememberState,
            "restore_state" => FrameRule::RestoreState,
            "negate_ra_state" | "window_save" => FrameRule::NegateReturnAddressState,
            "gnu_args_size" => {
                let mut bytes = vec![ARGUMENTS_SIZE];
                super::data::write_leb(&mut bytes, self.constant(tokens)?, false, 0);
                FrameRule::Escape(bytes.into())
            }
            "escape" => {
                let mut bytes = vec![self.constant(tokens)? as u8];
                while tokens.eat(b',') {
                    bytes.push(self.constant(tokens)? as u8);
                }
                FrameRule::Escape(bytes.into())
            }
            _ => return Ok(None),
        }))
    }

    fn dwarf_register(&mut self, tokens: &mut Tokens) -> Parsed<u16> {
        let is_number = match tokens.peek() {
            Token::Name(word) => {
                self.out.names.find(word).is_some_and(|it| matches!(self.out.names.term(it), Term::Constant(_)))
            }
            other => other != Token::Mark(b'%'),
        };
        if is_number { self.number(tokens) } else { self.syntax.dwarf_register(tokens) }
    }

    fn encoded_pointer(&mut self, tokens: &mut Tokens) -> Parsed<Option<(u8, Term)>> {
        let (start, encoding) = (*tokens, self.number::<u8>(tokens)?);
        if encoding == OMITTED {
            return Ok(None);
        }
        // Absolute or relative, in 4 or 8 bytes, and perhaps indirect.
        if encoding & 0x60 != 0 || !matches!(encoding & 0xf, 0 | 3 | 4 | 0xb | 0xc) {
            return Err(start.fault("this encoding of a pointer is not supported"));
        }
        tokens.expect(b',')?;
        Ok(Some((encoding, self.plain_expression(tokens)?)))
    }
}
