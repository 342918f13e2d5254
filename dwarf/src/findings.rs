//! What the checkers of every format find, and for each kind its name, severity and usual cure.

use std::fmt;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Something that was not checked.
    Note,
    /// Right for some uses and wrong for others.
    Warning,
    /// Wrong for every use.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Error => "error",
        })
    }
}

macro_rules! kinds {
    ($($kind:ident $name:literal $severity:ident $cure:literal)*) => {
        /// What a finding is about.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Kind { $(#[doc = concat!("`", $name, "`")] $kind),* }

        impl Kind {
            /// Every kind. Later releases add more.
            pub const ALL: &[Kind] = &[$(Kind::$kind),*];

            /// A stable name, such as `wrong-unwind-row`.
            pub fn name(self) -> &'static str {
                match self { $(Kind::$kind => $name),* }
            }

            /// The same for all findings of the kind.
            pub fn severity(self) -> Severity {
                match self { $(Kind::$kind => Severity::$severity),* }
            }

            /// The usual cure.
            pub fn cure(self) -> &'static str {
                match self { $(Kind::$kind => $cure),* }
            }
        }
    };
}

kinds! {
    Unreadable "unreadable" Error "give a relocatable ELF or COFF object or an archive of them; if it was one, build it again"
    BadSection "bad-section" Error "build the object again; if that does not help, the tool that wrote it is at fault"
    BadSymbol "bad-symbol" Error "check the symbol's .size, .type and section, or the tool that wrote the object"
    BadGroup "bad-group" Error "put each section in one group, and keep groups whole when editing an object"
    BadRelocation "bad-relocation" Error "check the offset, symbol and type that the assembler or compiler recorded"
    WrongRelocation "wrong-relocation" Error "use the relocation type that belongs to this instruction and symbol"
    MisalignedTarget "misaligned-target" Error "align the symbol to the size of the access, or compute the address with add first"
    MismatchedPage "mismatched-page" Error "name the same symbol, in the same way, in the adrp and in its :lo12: partner"
    Truncated "truncated" Error "use a longer form of the instruction or a larger code model, or add the offset at run time"
    NotPositionIndependent "not-position-independent" Warning "compile with -fPIE or -fPIC, or link with -no-pie"
    ExecutableStack "executable-stack" Warning "add `.section .note.GNU-stack,\"\",%progbits`, or link with -z noexecstack"
    MixedTargets "mixed-targets" Error "build every input for the same target; to check unrelated files, pass --separately"
    MixedFloatAbi "mixed-float-abi" Error "build every input with the same -mfloat-abi"
    ForeignUnwindTable "foreign-unwind-table" Error "use .cfi directives on AArch64; .ARM.exidx belongs to 32-bit Arm"
    BranchProtectionOff "branch-protection-off" Warning "build it with -fcf-protection or -mbranch-protection=bti; in assembly, add the landing instructions and .note.gnu.property"
    DuplicateSymbol "duplicate-symbol" Error "keep one definition, or make the others static or weak; to check unrelated files, pass --separately"
    DuplicateInArchive "duplicate-in-archive" Warning "keep one definition: a link that needs both members will fail"
    ThreadLocalMismatch "thread-local-mismatch" Error "declare the variable thread-local everywhere or nowhere"
    BadUnwindTable "bad-unwind-table" Error "check that .cfi_startproc and .cfi_endproc pair up within one section, and the relocations of .eh_frame; on Windows, the .seh directives"
    WrongUnwindRow "wrong-unwind-row" Error "follow each instruction that moves the stack pointer, or saves or restores a register, with a .cfi or .seh directive that says so"
    LateUnwindRow "late-unwind-row" Warning "exceptions are safe, but a profiler or signal handler that stops here is not: put the .cfi directive right after the instruction that it describes"
    SynchronousUnwindTable "synchronous-unwind-table" Warning "for profilers and signal handlers, compile with -fasynchronous-unwind-tables, or describe each step with .cfi directives"
    MissingUnwindRows "missing-unwind-rows" Warning "compile with -fasynchronous-unwind-tables, or add .cfi or .seh directives"
    MisalignedCall "misaligned-call" Error "pad the frame so that the stack is aligned at every call"
    RegisterNotRestored "register-not-restored" Error "save it on entry and restore it on every exit; if the function has another convention, say so in .objwright.conventions"
    UnbalancedStack "unbalanced-stack" Error "undo the prologue's stack adjustments on every path to an exit"
    BadConventionNote "bad-convention-note" Error "build the object again, or check it with the release of objwright that wrote it"
    NosplitOverflow "nosplit-overflow" Error "shrink these frames, or give one of the functions a stack check"
    NosplitRecursion "nosplit-recursion" Error "give one of the functions in the cycle a stack check"
    NotFollowed "not-followed" Note "review the function's frame by hand, with `objwright disasm`"
    NotChecked "not-checked" Note "check it with a tool for its format or machine"
}

/// One fault, or one thing that was not checked. `Display` prints it as the command does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about, and so its severity and cure.
    pub kind: Kind,
    /// The input's name, or `archive(member)`.
    pub file: String,
    /// The symbol that the finding is in or about.
    pub symbol: Option<String>,
    /// The section that it is in.
    pub section: Option<String>,
    /// From the start of the section.
    pub offset: Option<u64>,
    /// For people; the wording may change.
    pub cause: String,
}

impl Finding {
    #[doc(hidden)]
    pub fn placed(self, symbol: Option<String>, section: Option<String>, offset: Option<u64>) -> Finding {
        Finding { symbol, section, offset, ..self }
    }

    #[doc(hidden)]
    pub fn new(kind: Kind, file: &str, cause: String) -> Finding {
        Finding { kind, file: file.into(), symbol: None, section: None, offset: None, cause }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: ", self.file)?;
        if let Some(symbol) = &self.symbol {
            write!(formatter, "{symbol}: ")?;
        }
        match (&self.section, self.offset) {
            (Some(section), Some(offset)) => write!(formatter, "{section}+{offset:#x}: ")?,
            (Some(section), None) => write!(formatter, "{section}: ")?,
            (None, _) => {}
        }
        write!(
            formatter,
            "{}: {} [{}]\n  cure: {}",
            self.kind.severity(),
            self.cause,
            self.kind.name(),
            self.kind.cure()
        )
    }
}

/// An object, alone or from an archive.
pub struct Input<'a> {
    /// The file's name, or `archive(member)`.
    pub name: String,
    pub archive: Option<&'a str>,
    pub bytes: &'a [u8],
}

/// What checking found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each input's in turn, then those that concern the whole link.
    pub findings: Vec<Finding>,
    /// The objects that were read, counting each member of an archive.
    pub objects: usize,
    /// The functions that the unwind audit met.
    pub functions: usize,
    /// The functions that it followed to the end.
    pub followed: usize,
}

impl Report {
    /// Counts the functions of one object.
    #[doc(hidden)]
    pub fn add_functions(&mut self, functions: &[crate::audit::AuditedFunction]) {
        self.functions += functions.len();
        self.followed += functions.iter().filter(|function| function.obstacle.is_none()).count();
    }

    /// How many findings are of this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.kind.severity() == severity).count()
    }
}

/// A name as text that is safe to print.
pub fn printable(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    for character in String::from_utf8_lossy(name).chars() {
        if character.is_control() { text.extend(character.escape_default()) } else { text.push(character) }
    }
    text
}
