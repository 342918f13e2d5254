//! What Linux asks of code, and its sections, with the names and kinds that llc gives them.

use std::borrow::Cow;

use crate::codegen::context::{Addressing, PlatformRules, StackGuard};
use crate::image::{Contents, ObjectRules, SectionKind, SectionRole};
use crate::ir::{Linkage, Symbol};

const DEFAULT_PRIORITY: u32 = 65535;

pub const LINUX_RULES: PlatformRules = PlatformRules {
    addressing: Addressing::Preemptible,
    unwinder_reads_code: false,
    probe_routine: None,
    stack_guard: StackGuard { variable: None, failure: "__stack_chk_fail", failure_takes_value: false },
    call_guard: None,
    long_bits: 64,
    runtime_takes_vectors: false,
    runtime_converts_half: true,
};

pub struct Linux;

impl ObjectRules for Linux {
    fn section_name(&self, contents: Contents) -> Cow<'static, str> {
        Cow::Borrowed(match contents {
            Contents::Code => ".text",
            Contents::ColdCode => ".text.unlikely",
            Contents::ExceptionTables => ".gcc_except_table",
            Contents::ReadOnly => ".rodata",
            Contents::Relocated => ".data.rel.ro",
            Contents::Strings { character_size: 1, alignment: 1 } => ".rodata.str1.1",
            Contents::Strings { character_size, alignment } => {
                return format!(".rodata.str{character_size}.{alignment}").into();
            }
            Contents::Constants { size } => return format!(".rodata.cst{size}").into(),
            Contents::Data => ".data",
            Contents::Zeros => ".bss",
            Contents::LargeReadOnly => ".lrodata",
            Contents::LargeData => ".ldata",
            Contents::LargeZeros => ".lbss",
            Contents::ThreadData => ".tdata",
            Contents::ThreadZeros => ".tbss",
            Contents::Constructors { priority: DEFAULT_PRIORITY } => ".init_array",
            Contents::Destructors { priority: DEFAULT_PRIORITY } => ".fini_array",
            Contents::Constructors { priority } => return format!(".init_array.{priority:05}").into(),
            Contents::Destructors { priority } => return format!(".fini_array.{priority:05}").into(),
        })
    }

    fn own_section_name(&self, contents: Contents, symbol: &Symbol) -> Vec<u8> {
        let separator: &[u8] = if symbol.linkage == Linkage::Private { b"..L" } else { b"." };
        [self.section_name(contents).as_bytes(), separator, &symbol.name].concat()
    }

    fn kind_of_named(&self, name: &[u8], contents: Contents) -> SectionKind {
        let is =
            |family: &str| name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
        let with_role = |role: SectionRole| SectionKind { role, ..contents.kind() };
        match () {
            () if is(".bss") || is(".sbss") || is(".gnu.linkonce.b") => Contents::Zeros.kind(),
            () if is(".lbss") => SectionKind { role: SectionRole::Zeros, ..contents.kind() },
            () if is(".tdata") || is(".gnu.linkonce.td") => Contents::ThreadData.kind(),
            () if is(".tbss") || is(".gnu.linkonce.tb") => Contents::ThreadZeros.kind(),
            () if is(".init_array") => with_role(SectionRole::Constructors),
            () if is(".fini_array") => with_role(SectionRole::Destructors),
            () if is(".preinit_array") => with_role(SectionRole::EarlyConstructors),
            () if name.starts_with(b".note") => with_role(SectionRole::Note),
            () if is(".llvmbc") || is(".llvmcmd") || is("__llvm_covmap") || is("__llvm_covfun") => {
                SectionKind::UNLOADED
            }
            () => with_role(SectionRole::Bytes),
        }
    }
}
