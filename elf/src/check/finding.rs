//! Gives findings their places in an ELF object.

use objwright_dwarf::findings::{Finding, Kind};

use super::object::Object;

/// The findings of one object.
pub(crate) struct Findings<'a> {
    pub file: &'a str,
    object: &'a Object<'a>,
    pub list: Vec<Finding>,
}

impl<'a> Findings<'a> {
    pub fn new(file: &'a str, object: &'a Object<'a>) -> Findings<'a> {
        Findings { file, object, list: Vec::new() }
    }

    pub fn in_file(&mut self, kind: Kind, cause: String) {
        self.list.push(Finding::new(kind, self.file, cause));
    }

    pub fn in_section(&mut self, kind: Kind, section: usize, cause: String) {
        let section = Some(self.object.section_name(section));
        self.list.push(Finding::new(kind, self.file, cause).placed(None, section, None));
    }

    pub fn about_symbol(&mut self, kind: Kind, symbol: usize, cause: String) {
        let symbol = Some(self.object.symbol_name(symbol));
        self.list.push(Finding::new(kind, self.file, cause).placed(symbol, None, None));
    }

    pub fn at(&mut self, kind: Kind, section: usize, offset: u64, cause: String) {
        let symbol = self.object.symbol_at(section, offset).map(|symbol| self.object.symbol_name(symbol));
        let section = Some(self.object.section_name(section));
        self.list.push(Finding::new(kind, self.file, cause).placed(symbol, section, Some(offset)));
    }
}
