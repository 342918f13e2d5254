//! Signatures, calls, throws and returns.

use super::program::routine_name;
use super::routine::Routine;
use super::shape::Shape;
use crate::Target;
use crate::operations::case::{Case, Type};

#[derive(PartialEq)]
pub struct Convention {
    pub keyword: &'static str,
    targets: &'static [Target],
    /// Any call between equal signatures can be a jump.
    jumps: bool,
    /// It takes the frame's registers, or pops its arguments, so its functions and their callers have plain frames.
    pub needs_plain_frames: bool,
}

const EVERY_TARGET: &[Target] = &[Target::X86_64, Target::AArch64, Target::Windows];

const fn everywhere(keyword: &'static str) -> Convention {
    Convention { keyword, targets: EVERY_TARGET, jumps: true, needs_plain_frames: false }
}

const fn preserving(keyword: &'static str, targets: &'static [Target]) -> Convention {
    Convention { targets, jumps: false, ..everywhere(keyword) }
}

const fn demanding(keyword: &'static str) -> Convention {
    Convention { targets: &Target::ALL, needs_plain_frames: true, ..everywhere(keyword) }
}

const GHC: Convention = Convention { targets: &[Target::X86_64], ..demanding("ghccc") };

/// The first two are chosen most.
pub const CONVENTIONS: &[Convention] = &[
    everywhere("ccc"),
    everywhere("fastcc"),
    everywhere("swiftcc"),
    // WebKit's, which `opt` prints by number.
    Convention { targets: &Target::ALL, ..everywhere("cc12") },
    preserving("preserve_mostcc", EVERY_TARGET),
    preserving("preserve_allcc", EVERY_TARGET),
    preserving("cxx_fast_tlscc", &Target::ALL),
    preserving("win64cc", &Target::ALL),
    preserving("coldcc", &[Target::X86_64]),
    preserving("cfguard_checkcc", &[Target::X86_64]),
    Convention { targets: &[Target::AArch64], ..everywhere("aarch64_vector_pcs") },
    demanding("tailcc"),
    demanding("swifttailcc"),
    Convention { targets: EVERY_TARGET, jumps: false, ..demanding("preserve_nonecc") },
    GHC,
];

impl Convention {
    /// GHC takes the frame pointer, which a frame needs to hold a wide value or to invoke a callee that pops.
    /// With AVX, a convention that preserves every vector register cannot pass a wide one, nor can a jump that pops.
    pub fn usable_together(case: &mut Case, types: &[Type]) -> Vec<&'static Convention> {
        let is_narrow = types.iter().all(|ty| ty.total_bits() <= 128);
        let has_ghc = GHC.targets.contains(&case.target) && is_narrow && case.one_in(2);
        let clashes = |it: &Convention| if has_ghc { it.keyword.ends_with("tailcc") } else { *it == GHC };
        let is_allowed = |it: &Convention| {
            is_narrow
                || case.target == Target::AArch64
                || !["preserve_allcc", "coldcc", "tailcc", "swifttailcc"].contains(&it.keyword)
        };
        CONVENTIONS.iter().filter(|it| it.targets.contains(&case.target) && !clashes(it) && is_allowed(it)).collect()
    }
}

#[derive(Clone, PartialEq)]
pub struct Parameter {
    pub shape: Shape,
    attribute: &'static str,
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub convention: &'static Convention,
    pub parameters: Vec<Parameter>,
    result: Option<Parameter>,
}

impl Parameter {
    fn new(case: &mut Case, shape: Shape) -> Parameter {
        let attribute = match &shape.leaves[..] {
            [] => case.pick(&["", "", "byval([128 x i8]) align 8"]),
            [(path, ty)] if path.is_empty() && ty.lanes == 0 && !ty.is_float() && ty.bits < 32 => {
                case.pick(&["", "zeroext", if ty.bits == 1 { "zeroext" } else { "signext" }])
            }
            _ => "",
        };
        Parameter { shape, attribute }
    }
}

impl Signature {
    pub fn entry() -> Signature {
        Signature { convention: &CONVENTIONS[0], parameters: Vec::new(), result: None }
    }

    /// It is often like that of its likely caller, which allows tail calls.
    pub fn generate(case: &mut Case, types: &[Type], usable: &[&'static Convention], caller: &Signature) -> Signature {
        if !caller.parameters.is_empty() && case.one_in(4) {
            return caller.clone();
        }
        let choices = if case.one_in(3) { &usable[..2] } else { usable };
        let convention = if case.one_in(3) { caller.convention } else { case.pick(choices) };
        let mut parameters: Vec<Parameter> = (0..case.pick(&[1, 1, 2, 2, 3, 5, 8, 11, 18]))
            .map(|_| {
                let shape = if case.one_in(5) { Shape::pointer() } else { Shape::generate(case, types, 12) };
                Parameter::new(case, shape)
            })
            .collect();
        let shape = Shape::generate(case, types, 4);
        let mut result = if case.one_in(3) { caller.result.clone() } else { Some(Parameter::new(case, shape)) };
        if let Some(first) = parameters.iter_mut().find(|it| it.shape.is_pointer()).filter(|_| case.one_in(3)) {
            first.attribute = "noalias";
        }
        if *convention == GHC {
            parameters.iter_mut().chain(&mut result).for_each(|parameter| parameter.attribute = "");
        }
        Signature { convention, parameters, result }
    }

    /// What follows `define`, `call` or `invoke`.
    pub fn call(&self, callee: &str, arguments: &[String]) -> String {
        let pass = |(parameter, name): (&Parameter, &String)| {
            format!("{} {} {name}", parameter.shape.text, parameter.attribute)
        };
        let list: Vec<String> = self.parameters.iter().zip(arguments).map(pass).collect();
        let result = self.result.as_ref().map(|result| format!("{} {}", result.attribute, result.shape.text));
        format!("{} {} {callee}({})", self.convention.keyword, result.as_deref().unwrap_or("void"), list.join(", "))
    }
}

impl Routine<'_> {
    fn callee(&mut self) -> Option<usize> {
        self.case.random.choice(self.case.number + 1..self.signatures.len())
    }

    /// A tail call's pointers must not lead into the frame that it leaves.
    fn call_text(&mut self, callee: usize, is_tail: bool) -> String {
        let signature = &self.signatures[callee];
        let is_outer = |it: &Parameter| it.shape.is_pointer() && !it.attribute.starts_with("byval");
        let given = self.signature().parameters.iter().enumerate().filter(|(_, parameter)| is_outer(parameter));
        let outer: Vec<String> = given.map(|(index, _)| format!("%p{index}")).chain(["@memory".into()]).collect();
        let mut argument = |parameter: &Parameter| match parameter.shape.is_pointer() && is_tail {
            true => self.case.random.choice(&outer).unwrap().clone(),
            // No other pointer leads into it.
            false if parameter.attribute == "noalias" => "%lent".to_owned(),
            false => self.whole(&parameter.shape, 0),
        };
        let arguments: Vec<String> = signature.parameters.iter().map(&mut argument).collect();
        let mut name = routine_name(callee);
        if self.case.one_in(8) {
            self.case.line(format!("store volatile ptr {name}, ptr %brief0"));
            name = self.untyped("load volatile ptr, ptr %brief0".to_owned());
        }
        signature.call(&name, &arguments)
    }

    /// Calls a later routine, or a function that may throw.
    pub fn call(&mut self) {
        let callee = self.callee().filter(|_| !self.case.one_in(4));
        let text = match callee {
            Some(callee) => self.call_text(callee, false),
            None => format!("void @may_throw({})", self.expression(Type::integer(32), 1)),
        };
        let result = callee.and_then(|callee| self.signatures[callee].result.as_ref());
        let label = self.new_label();
        let assignment = if result.is_some() { format!("%{label}result = ") } else { String::new() };
        let may_escape = callee.is_some() || self.case.number > 0;
        let pad = self
            .case
            .pick(&[None, None, Some("shared"), Some(&*label), Some(&*label)][if may_escape { 0 } else { 2 }..]);
        match pad {
            Some(pad) => self
                .case
                .line(format!("{assignment}invoke {text} to label %{label}done unwind label %{pad}pad\n{label}done:")),
            None => self.case.line(format!("{assignment}call {text}")),
        }
        if let Some(result) = result {
            self.keep_whole(&result.shape, &format!("%{label}result"));
        }
        if pad == Some(&label) {
            self.case.line(format!("br label %{label}"));
            self.catch(&label);
            let next = if self.case.one_in(3) { format!("b{}", self.later_block()) } else { label.clone() };
            self.case.line(format!("br label %{next}\n{label}:"));
        }
    }

    fn catch(&mut self, label: &str) {
        self.recent.clear();
        self.case.line(format!("{label}pad:\n  %{label}caught = landingpad {{ ptr, i32 }} catch ptr null"));
        let exception = self.untyped(format!("extractvalue {{ ptr, i32 }} %{label}caught, 0"));
        let object = self.untyped(format!("call ptr @__cxa_begin_catch(ptr {exception})"));
        let thrown = self.case.emit(Type::integer(32), format!("load i32, ptr {object}"));
        self.case.line("call void @__cxa_end_catch()");
        self.keep(&thrown);
    }

    /// The landing pad that any number of calls share.
    pub fn shared_pad(&mut self) {
        if self.case.number == 0 || self.case.random.bool() {
            self.catch("shared");
            return self.case.line(format!("br label %b{}", self.last_block));
        }
        self.case.line("sharedpad:\n  %caught = landingpad { ptr, i32 } cleanup");
        let variable = self.case.random.usize(..self.variables.len());
        self.observe(variable);
        self.publish_sum();
        self.case.line("resume { ptr, i32 } %caught");
    }

    const PUBLISH_SUM: &'static str = "%SUMown = load i64, ptr %sum
  %SUMold = load i64, ptr @checksum
  %SUMscaled = mul i64 %SUMold, 33
  %SUMnew = add i64 %SUMscaled, %SUMown
  store i64 %SUMnew, ptr @checksum";

    fn publish_sum(&mut self) {
        self.case.line(Self::PUBLISH_SUM.replace("SUM", &self.new_label()));
    }

    pub fn plain_return(&self) -> String {
        let result = self.signature().result.as_ref().map(|result| format!("{} zeroinitializer", result.shape.text));
        format!("  {}\n  ret {}\n", Self::PUBLISH_SUM, result.as_deref().unwrap_or("void"))
    }

    /// Returns, by a tail call if one fits.
    pub fn leave(&mut self) {
        if !self.is_small || self.case.one_in(3) {
            self.publish_sum();
        }
        let own = self.signature();
        let fits = |it: &Signature| it.result == own.result && it.parameters.iter().all(|it| it.attribute != "noalias");
        let callee = self.callee().filter(|&callee| fits(&self.signatures[callee]));
        let call = callee.map(|callee| {
            let copies = own.parameters.iter().any(|parameter| parameter.attribute.starts_with("byval"))
                || self.case.target == Target::Windows && self.types.iter().any(|ty| ty.lanes > 0 || ty.bits > 64);
            let is_alike = self.signatures[callee] == *own;
            let marker = match own.convention {
                convention if is_alike && convention.jumps && !copies && self.case.random.bool() => "musttail",
                // This would have to be a jump, which more stack arguments forbid.
                convention if *convention == GHC && !is_alike => "",
                _ => self.case.pick(&["tail", "tail", ""]),
            };
            format!("{marker} call {}", self.call_text(callee, !marker.is_empty()))
        });
        let Some(result) = &own.result else {
            return self.case.line(format!("{}\n  ret void", call.unwrap_or_default()));
        };
        let value = match call {
            Some(call) => self.untyped(call),
            None => {
                let sum = self.case.emit(Type::integer(64), "load i64, ptr %sum");
                self.lanes.extend(self.is_small.then_some(sum));
                let value = self.whole(&result.shape, 2);
                self.lanes.clear();
                value
            }
        };
        self.case.line(format!("ret {} {value}", result.shape.text));
    }
}
