//! Initializers: runs of bytes, with addresses between them.

use super::symbols::displaced;
use super::{Printer, braced, joined, quoted};
use crate::ir::{Data, DataRelocation, LabelId, Referent};

/// A longer run of zeros at the end is not written out.
const MOST_WRITTEN_ZEROS: u64 = 64;

struct Piece {
    ty: String,
    value: String,
}

impl Piece {
    fn bytes(bytes: &[u8]) -> Piece {
        Piece { ty: format!("[{} x i8]", bytes.len()), value: format!("c{}", quoted(bytes)) }
    }

    fn zeros(count: u64) -> Piece {
        Piece { ty: format!("[{count} x i8]"), value: "zeroinitializer".into() }
    }

    fn characters(bytes: &[u8], size: usize) -> Piece {
        let number = |character: &[u8]| character.iter().rev().fold(0u64, |high, &low| high << 8 | u64::from(low));
        let characters = joined(bytes.chunks(size).map(|character| format!("i{} {}", 8 * size, number(character))));
        Piece { ty: format!("[{} x i{}]", bytes.len() / size, 8 * size), value: format!("[{characters}]") }
    }

    fn typed(&self) -> String {
        format!("{} {}", self.ty, self.value)
    }
}

impl Printer<'_> {
    /// The type and the value. An array of characters stays one, so that the linker may merge it.
    pub(super) fn data(&mut self, data: &Data, character_size: u8) -> String {
        if data.bytes.is_empty() {
            return Piece::zeros(data.size).typed();
        }
        let (mut bytes, mut zeros) = (data.bytes.clone(), data.size.saturating_sub(data.bytes.len() as u64));
        if zeros <= MOST_WRITTEN_ZEROS {
            bytes.resize(data.size as usize, 0);
            zeros = 0;
        }
        match character_size {
            _ if zeros != 0 || !data.relocations.is_empty() => {}
            0 => {}
            1 => return Piece::bytes(&bytes).typed(),
            size => return Piece::characters(&bytes, size.into()).typed(),
        }

        let (mut pieces, mut end): (Vec<Piece>, usize) = (Vec::new(), 0);
        for relocation in &data.relocations {
            let start = relocation.offset as usize;
            pieces.extend((end < start).then(|| Piece::bytes(&bytes[end..start])));
            pieces.push(self.relocation(relocation));
            end = start + usize::from(relocation.size);
        }
        pieces.extend((end < bytes.len()).then(|| Piece::bytes(&bytes[end..])));
        pieces.extend((zeros != 0).then(|| Piece::zeros(zeros)));
        let values = joined(pieces.iter().map(Piece::typed));
        format!("{} {}", braced(&joined(pieces.into_iter().map(|piece| piece.ty)), true), braced(&values, true))
    }

    fn relocation(&mut self, relocation: &DataRelocation) -> Piece {
        let target = displaced(self.referent(relocation.target), relocation.addend);
        if relocation.size == 8 && relocation.relative_to.is_none() {
            return Piece { ty: "ptr".into(), value: target };
        }
        let ty = format!("i{}", 8 * relocation.size);
        let Some(base) = relocation.relative_to else {
            return Piece { value: format!("ptrtoint (ptr {target} to {ty})"), ty };
        };
        let base = self.referent(base);
        let distance = format!("sub (i64 ptrtoint (ptr {target} to i64), i64 ptrtoint (ptr {base} to i64))");
        Piece { value: if relocation.size == 8 { distance } else { format!("trunc (i64 {distance} to {ty})") }, ty }
    }

    fn referent(&mut self, referent: Referent) -> String {
        match referent {
            Referent::Symbol(symbol) => self.name(symbol),
            Referent::Label(label) => self.label_address(label),
        }
    }

    pub(super) fn label_address(&mut self, label: LabelId) -> String {
        let function = self.name(self.module.functions[self.module.labels[label]].symbol);
        match self.labels.get(&label) {
            Some(block) => format!("blockaddress({function}, %b{})", block.0),
            // No jump reaches it, so any address in the function will do.
            None => function,
        }
    }
}
