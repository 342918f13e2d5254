//! A lexer that knows the module's names, and its reading of types.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::lexer::{Lexer, is_blank, is_name_byte};
use super::scan::window;
use super::{Global, Source};
use crate::error::{Error, ErrorKind, Position, Result};
use crate::id::Span;
use crate::input::construct::{self, FunctionType, Segment};
use crate::ir::{MAX_TYPE_DEPTH, Shape, SymbolId, Type, Types};

/// A constant expression takes several times the stack of a nested type.
pub const EXPRESSION_LEVELS: u32 = 4;

pub struct Parser<'a> {
    pub lexer: Lexer<'a>,
    pub source: &'a Source<'a>,
    pub types: &'a Types,
    /// How many types and constants are open.
    pub depth: u32,
    /// The structs written out last, which spare their next uses the table's lock.
    recent_structs: [Type; 4],
    /// The named types that the text so far holds by value and that have not been read yet.
    missing_types: Vec<usize>,
    /// Where the last pointer type of a segment ended, and the segment.
    last_segment: (usize, Option<Segment>),
}

impl<'a> Deref for Parser<'a> {
    type Target = Lexer<'a>;

    #[inline(always)]
    fn deref(&self) -> &Lexer<'a> {
        &self.lexer
    }
}

impl DerefMut for Parser<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.lexer
    }
}

#[derive(Clone, Copy)]
struct CommonType {
    /// The type and the space or comma after it, in the bytes of `mask`.
    spelling: u32,
    mask: u32,
    advance: u32,
    ty: Type,
}

/// Looks at the second and third bytes, and at the bit that tells a space from a comma in the fourth.
const fn common_type_slot(bytes: u64) -> usize {
    ((bytes as u32 & 0x04ff_ff00).wrapping_mul(0xe4b0_6ce7) >> 27) as usize
}

static COMMON_TYPES: [CommonType; 32] = {
    let types = [
        ("ptr", Type::POINTER),
        ("i1", Type::I1),
        ("i8", Type::I8),
        ("i16", Type::I16),
        ("i32", Type::I32),
        ("i64", Type::I64),
    ];
    let mut table = [CommonType { spelling: 1, mask: 0, advance: 0, ty: Type::VOID }; 32];
    let mut index = 0;
    while index < 4 * types.len() {
        let ((name, ty), is_spaced, fourth) = (types[index / 4], index & 1 == 0, (index as u8 & 2) * 2);
        let (name, after) = (name.as_bytes(), if is_spaced { b' ' } else { b',' });
        let bytes = u32::from_le_bytes(if name.len() == 3 {
            [name[0], name[1], name[2], after]
        } else {
            [name[0], name[1], after, fourth]
        });
        let (mask, advance) = (u32::MAX >> (8 * (3 - name.len())), name.len() as u32 + is_spaced as u32);
        // A collision would only send a type the slow way.
        table[common_type_slot(bytes as u64)] = CommonType { spelling: bytes & mask, mask, advance, ty };
        index += 1;
    }
    table
};

impl<'a> Parser<'a> {
    pub fn new(source: &'a Source<'a>, types: &'a Types, position: Position) -> Parser<'a> {
        let lexer = Lexer::new(source.text, position);
        Parser {
            lexer,
            source,
            types,
            depth: 0,
            recent_structs: [Type::VOID; 4],
            missing_types: Vec::new(),
            last_segment: (0, None),
        }
    }

    /// Opens levels of nesting, which the caller closes by lowering `depth`.
    pub fn descend(&mut self, levels: u32) -> Result<()> {
        self.depth += levels;
        if self.depth > MAX_TYPE_DEPTH {
            let limit = format!("{MAX_TYPE_DEPTH} levels, of which an expression takes {EXPRESSION_LEVELS}");
            return Err(self.error(format!("this nests deeper than the limit of {limit}")).of_kind(ErrorKind::Limit));
        }
        Ok(())
    }

    /// Checks that a definition has been read to its end.
    pub fn finish(&self, text: Span) -> Result<()> {
        if self.position() == text.end { Ok(()) } else { Err(self.expected("the end of this definition")) }
    }

    #[inline]
    pub fn global(&mut self) -> Result<Option<Global>> {
        let name = self.name()?;
        Ok(self.source.global_names.get(&name).map(|index| self.source.globals[index]))
    }

    #[inline]
    pub fn symbol(&mut self) -> Result<SymbolId> {
        if self.peek() != b'@' {
            return Err(self.expected("a global name"));
        }
        let position = self.position();
        match self.global()? {
            Some(Global::Symbol(symbol)) => Ok(symbol),
            Some(_) => Err(self.token_error(position, "has no address")),
            None => Err(self.token_error(position, "is not defined")),
        }
    }

    /// Whether a type surely starts here, so that a search for keywords can be skipped.
    #[inline(always)]
    pub fn is_at_common_type(&self) -> bool {
        matches!((self.peek(), self.peek_second()), (b'i', b'0'..=b'9') | (b'p', b't') | (b'v', b'o') | (..b'a', _))
    }

    /// Any type. One that has no size, such as a function type or an opaque struct, is `Type::OPAQUE`.
    #[inline(always)]
    pub fn any_type(&mut self) -> Result<Type> {
        match self.common_type() {
            Some(ty) => Ok(ty),
            None => self.type_or_function(&mut None),
        }
    }

    /// A type that a value or an object in memory can have.
    #[inline(always)]
    pub fn sized_type(&mut self) -> Result<Type> {
        match self.common_type() {
            Some(ty) => Ok(ty),
            None => self.uncommon_sized_type(),
        }
    }

    fn uncommon_sized_type(&mut self) -> Result<Type> {
        let position = self.position();
        match self.type_or_function(&mut None)? {
            Type::VOID | Type::OPAQUE => Err(self.token_error(position, "begins a type that has no size")),
            ty => Ok(ty),
        }
    }

    /// The types that make up nearly all text, when no suffix follows. A table spares a branch on which it is.
    #[inline(always)]
    pub fn common_type(&mut self) -> Option<Type> {
        let bytes = u64::from_le_bytes(window(self.text, self.at));
        let entry = &COMMON_TYPES[common_type_slot(bytes)];
        let next = (bytes >> (8 * entry.advance)) as u8;
        if bytes as u32 & entry.mask != entry.spelling || is_blank(next) | matches!(next, b'*' | b'(' | b'a') {
            return None;
        }
        self.at += entry.advance as usize;
        Some(entry.ty)
    }

    /// As `any_type`, but describes a function type in `function`.
    pub fn type_or_function(&mut self, function: &mut Option<FunctionType>) -> Result<Type> {
        let missing = self.missing_types.len();
        let mut ty = self.base_type()?;
        loop {
            match self.peek() {
                b'*' => {
                    self.advance(1);
                    self.missing_types.truncate(missing);
                    (ty, *function) = (Type::POINTER, None);
                }
                b'(' => (ty, *function) = (Type::OPAQUE, Some(self.function_type(ty)?)),
                b'a' if self.is_at_word("addrspace") => {
                    let (position, space) = (self.position(), self.address_space_number()?);
                    let pointer = construct::pointer_type(self.types, space).map_err(|error| error.or_at(position))?;
                    if self.eat(b'*') {
                        self.missing_types.truncate(missing);
                        (ty, *function) = (pointer, None);
                    } else if ty == Type::POINTER {
                        ty = pointer;
                    }
                    self.last_segment = (self.at, construct::segment(space).ok().flatten());
                }
                _ => return Ok(ty),
            }
        }
    }

    /// Reads the `addrspace` of a pointer or a variable.
    pub fn segment(&mut self) -> Result<Option<Segment>> {
        let position = self.position();
        construct::segment(self.address_space_number()?).map_err(|error| error.or_at(position))
    }

    /// The segment that the type which has just been read points into.
    #[inline(always)]
    pub fn pointed_segment(&self) -> Option<Segment> {
        self.last_segment.1.filter(|_| self.last_segment.0 == self.at)
    }

    /// Passes `addrspace(0)` if it is here.
    pub fn address_space(&mut self) -> Result<bool> {
        let position = self.position();
        if !self.is_at_word("addrspace") {
            return Ok(false);
        }
        construct::address_space(self.address_space_number()?).map(|()| true).map_err(|error| error.or_at(position))
    }

    fn address_space_number(&mut self) -> Result<u64> {
        self.word();
        self.expect(b'(')?;
        let space = self.unsigned()?;
        self.expect(b')').map(|()| space)
    }

    fn base_type(&mut self) -> Result<Type> {
        let position = self.position();
        match self.peek() {
            b'%' => {
                let name = self.name()?;
                let index = self.source.type_names.get(&name);
                let index = index.ok_or_else(|| self.token_error(position, "is not defined as a type"))?;
                Ok(self.source.named_types[index].unwrap_or_else(|| {
                    self.missing_types.push(index);
                    Type::OPAQUE
                }))
            }
            b'i' if self.peek_second().is_ascii_digit() => {
                let (bits, end) = self.digits(self.at + 1);
                if is_name_byte(self.byte(end)) {
                    return Err(self.expected("a type"));
                }
                let ty = construct::integer_type(if end - self.at > 19 { u64::MAX } else { bits });
                self.seek(end);
                ty.map_err(|error| error.or_at(position))
            }
            open @ (b'[' | b'{' | b'<') => {
                self.descend(1)?;
                self.advance(1);
                let ty = match open {
                    b'[' => self.array_type(),
                    b'{' => self.struct_type(false),
                    _ if self.eat(b'{') => self.struct_type(true),
                    _ => self.vector_type(),
                };
                self.depth -= 1;
                ty.map_err(|error| error.or_at(position))
            }
            _ if self.eat_word("ptr") => Ok(Type::POINTER),
            _ if self.eat_word("void") => Ok(Type::VOID),
            _ => Ok(match self.word() {
                b"double" => Type::DOUBLE,
                b"float" => Type::FLOAT,
                b"half" => Type::HALF,
                b"bfloat" => Type::BFLOAT,
                b"x86_fp80" => Type::X87,
                b"fp128" => Type::QUAD,
                b"metadata" | b"token" | b"label" => Type::OPAQUE,
                b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target" => return Err(self.unsupported(position)),
                _ => return Err(Lexer::new(self.text, position).expected("a type")),
            }),
        }
    }

    fn member_type(&mut self) -> Result<Type> {
        let position = self.position();
        match self.any_type()? {
            Type::VOID => Err(Error::at(position, "`void` can only be a function's result")),
            ty => Ok(ty),
        }
    }

    fn length_and_member(&mut self, close: u8) -> Result<(u64, Type)> {
        let length = self.unsigned()?;
        self.expect_word("x")?;
        let member = self.member_type()?;
        self.expect(close)?;
        Ok((length, member))
    }

    fn array_type(&mut self) -> Result<Type> {
        match self.length_and_member(b']')? {
            (_, Type::OPAQUE) => Ok(Type::OPAQUE),
            (length, element) => self.types.intern(Shape::Array { element, length }),
        }
    }

    fn vector_type(&mut self) -> Result<Type> {
        if self.is_at_word("vscale") {
            return Err(self.error("scalable vectors (`vscale`) are not supported").of_kind(ErrorKind::Unsupported));
        }
        let (lanes, lane) = self.length_and_member(b'>')?;
        construct::vector_type(lane, lanes)
    }

    fn struct_type(&mut self, packed: bool) -> Result<Type> {
        let mut fields: SmallVec<[Type; 16]> = SmallVec::new();
        while !self.eat(b'}') {
            if !fields.is_empty() {
                self.expect(b',')?;
            }
            fields.push(self.member_type()?);
        }
        if packed {
            self.expect(b'>')?;
        }
        if fields.contains(&Type::OPAQUE) {
            return Ok(Type::OPAQUE);
        }
        self.intern_struct(&fields, packed)
    }

    fn intern_struct(&mut self, fields: &[Type], packed: bool) -> Result<Type> {
        let is_it = |ty: &Type| {
            ty.is_aggregate()
                && matches!(&self.types.aggregate(*ty).shape,
                    Shape::Struct { fields: known, packed: is_packed } if **known == *fields && *is_packed == packed)
        };
        if let Some(known) = self.recent_structs.into_iter().find(is_it) {
            return Ok(known);
        }
        self.recent_structs.rotate_right(1);
        self.recent_structs[0] = self.types.intern(Shape::Struct { fields: fields.into(), packed })?;
        Ok(self.recent_structs[0])
    }

    fn function_type(&mut self, result: Type) -> Result<FunctionType> {
        self.descend(1)?;
        let mut parameters = SmallVec::new();
        let variadic = self.parameter_list(|parser| parser.member_type().map(|ty| parameters.push(ty)))?;
        self.depth -= 1;
        Ok(FunctionType { result, parameters, variadic })
    }

    /// Reads `(a, b, ...)` and returns whether it ends with the dots.
    pub fn parameter_list(&mut self, mut parameter: impl FnMut(&mut Self) -> Result<()>) -> Result<bool> {
        self.expect(b'(')?;
        if self.eat(b')') {
            return Ok(false);
        }
        loop {
            let variadic = self.eat_word("...");
            if !variadic {
                parameter(self)?;
            }
            if variadic || !self.eat(b',') {
                return self.expect(b')').map(|()| variadic);
            }
        }
    }

    #[cold]
    pub fn mismatch(&self, position: Position, found: Type, wanted: Type) -> Error {
        construct::mismatch(self.types, found, wanted).or_at(position)
    }

    /// Reads a type that must be `wanted`.
    #[inline(always)]
    pub fn expect_type(&mut self, wanted: Type) -> Result<()> {
        let position = self.position();
        match self.any_type()? {
            found if found == wanted => Ok(()),
            found => Err(self.mismatch(position, found, wanted)),
        }
    }
}

/// Reads the named types, each after those that it holds by value. No definition is read more than twice.
pub fn read_named_types(source: &mut Source, types: &Types, definitions: &[Span]) -> Result<()> {
    source.named_types = vec![None; definitions.len()];
    let mut is_waiting = vec![false; definitions.len()];
    let mut stack: Vec<usize> = (0..definitions.len()).rev().collect();
    while let Some(&index) = stack.last() {
        if source.named_types[index].is_some() {
            stack.pop();
            continue;
        }
        let mut parser = Parser::new(source, types, definitions[index].start);
        let ty = if parser.eat_word("opaque") { Type::OPAQUE } else { parser.any_type()? };
        parser.finish(definitions[index])?;
        let missing = parser.missing_types;
        if missing.is_empty() {
            source.named_types[index] = Some(ty);
        } else if std::mem::replace(&mut is_waiting[index], true) {
            return Err(Error::at(definitions[index].start, "this type contains itself"));
        }
        stack.extend(missing);
    }
    Ok(())
}
