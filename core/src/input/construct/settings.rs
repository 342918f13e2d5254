//! What applies to the whole module: its target, data layout, flags and assembly.

use super::{Context, MetadataOperand as Operand, TargetTables, Tuples, printable};
use crate::error::{Error, Position, Result};
use crate::ir::debug::NodeId;
use crate::ir::{FunctionFlags, Module, SymbolId};
use crate::options::{CodeModel, OptLevel, Options};
use crate::triple::Platform;

/// A string, and where its statement starts.
pub type Setting<'t> = (Position, std::borrow::Cow<'t, [u8]>);

/// Gives the module its target, and returns what constructing it needs.
pub fn set_target(
    module: &mut Module,
    options: &Options,
    tables: TargetTables,
    triple: Option<&Setting>,
    layout: Option<&Setting>,
) -> Result<Context> {
    module.target = match triple {
        Some((position, triple)) => {
            options.choose_target(Some(&printable(triple))).map_err(|error| error.or_at(*position))?
        }
        None => options.choose_target(None)?,
    };
    module.keeps_facts = options.level == OptLevel::O2;
    let mut context = Context::new(tables(module.target), options.level != OptLevel::O0);
    context.trap_function = options.trap_function.as_deref().map(Into::into);
    context.features = options.features.clone();
    layout.map_or(Ok(()), |layout| obey_layout(module, context.target.data_layout, layout))?;
    Ok(context)
}

fn obey_layout(module: &mut Module, required: &[&str], (position, layout): &Setting) -> Result<()> {
    // What only some versions of LLVM write.
    let optional = ["p270:32:32", "p271:32:32", "p272:64:64", "i128:128", "Fn32"];
    let layout = String::from_utf8_lossy(layout);
    let entries: Vec<&str> = layout.split('-').collect();
    let stray = entries.iter().find(|entry| !required.contains(entry) && !optional.contains(entry));
    let problem = stray.map(|entry| format!("has `{}`", printable(entry.as_bytes())));
    let lacking = || required.iter().find(|entry| !entries.contains(entry)).map(|entry| format!("lacks `{entry}`"));
    if let Some(problem) = problem.or_else(lacking) {
        let triple = module.target.triple();
        return Err(
            Error::unsupported(format!("this is not the data layout of {triple}: it {problem}")).or_at(*position)
        );
    }
    if !entries.contains(&"i128:128") {
        module.types.wide_integer_alignment = 8;
        module.flags.llvm_version = Some(17);
    }
    Ok(())
}

/// Prefixes of module flags that, unless zero, change the code in ways that we do not implement.
const REFUSED_FLAGS: &[&str] =
    &["Objective-C Image Info Section", "aarch64-elf-pauthabi-", "branch-protection-pauth-lr", "kcfi", "ptrauth-"];

/// Fills `module.flags` and `context.default_flags`. `named` gives the operands of named metadata.
pub fn apply_module_flags<'t, 'n>(
    module: &mut Module,
    context: &mut Context,
    tuples: &impl Tuples<'t>,
    named: impl Fn(&str) -> &'n [NodeId],
) -> Result<()> {
    let (flags, defaults) = (&mut module.flags, &mut context.default_flags);
    for &node in named("llvm.module.flags") {
        let (operands, position) = tuples.tuple(node)?;
        let [Operand::Integer(_), Operand::String(name), value] = operands[..] else {
            return Err(Error::at(position, "a module flag must hold a number, a name and a value"));
        };
        let is_on = value != Operand::Integer(0);
        match (name, value) {
            (b"SemanticInterposition", _) => flags.semantic_interposition = is_on,
            (b"PIE Level", _) => flags.executable = is_on,
            (b"RtLibUseGOT", _) => flags.runtime_through_got = is_on,
            (b"cf-protection-branch", _) => flags.protect_branches = is_on,
            (b"cfguard", _) => (flags.lists_call_targets, flags.guards_calls) = (is_on, value == Operand::Integer(2)),
            (b"ehcontguard", _) => flags.guards_continuations = is_on,
            (b"CodeView", _) if is_on && module.target.platform.is_windows() => {
                return Err(Error::unsupported(
                    "CodeView debug information is not supported: drop `-g`, or use `-gdwarf`",
                )
                .or_at(position));
            }
            (b"cf-protection-return", _) => flags.protect_returns = is_on,
            (b"branch-target-enforcement", _) => flags.branch_targets = is_on,
            (b"sign-return-address", _) => flags.sign_return_address = is_on,
            (b"guarded-control-stack", _) => flags.guarded_stack = is_on,
            (b"indirect_branch_cs_prefix", _) => flags.pads_thunk_branches = is_on,
            (b"probe-stack", _) => defaults.insert(FunctionFlags::PROBE_STACK),
            (b"stack-probe-size", Operand::Integer(bytes)) => context.default_probe_interval = bytes.try_into().ok(),
            (b"sign-return-address-all", _) => defaults.set(FunctionFlags::SIGN_LEAF_RETURN_ADDRESS, is_on),
            (b"sign-return-address-with-bkey", _) => defaults.set(FunctionFlags::SIGN_WITH_B_KEY, is_on),
            (b"Dwarf Version", Operand::Integer(version)) => flags.dwarf_version = version.try_into().ok(),
            (b"Code Model", Operand::Integer(number @ 0..=4)) => flags.code_model = CodeModel::ALL[number as usize],
            (b"Large Data Threshold", Operand::Integer(bytes)) => flags.large_data_threshold = Some(bytes as u64),
            (b"override-stack-alignment", Operand::Integer(bytes @ 0..=256)) if bytes.count_ones() <= 1 => {
                flags.stack_alignment = (bytes != 0).then_some(bytes as u32);
            }
            (b"stack-protector-guard", Operand::String(kind)) => flags.stack_guard.kind = Some(printable(kind)),
            (b"stack-protector-guard-reg", Operand::String(name)) => flags.stack_guard.register = Some(printable(name)),
            (b"stack-protector-guard-symbol", Operand::String(name)) => {
                flags.stack_guard.symbol = Some(String::from_utf8_lossy(name).into_owned());
            }
            (b"stack-protector-guard-offset", Operand::Integer(offset)) => {
                // The largest number stands for none.
                flags.stack_guard.offset = Some(offset as i32).filter(|&offset| offset != i32::MAX);
            }
            _ if matches!(name, b"Code Model" | b"override-stack-alignment")
                || name.starts_with(b"stack-protector-guard") =>
            {
                return Err(Error::at(
                    position,
                    format!("the module flag `{}` does not take this value", printable(name)),
                ));
            }
            _ if is_on && REFUSED_FLAGS.iter().any(|prefix| name.starts_with(prefix.as_bytes())) => {
                return Err(Error::unsupported(format!("the module flag `{}` is not supported", printable(name)))
                    .or_at(position));
            }
            _ => {}
        }
    }
    for &node in named("llvm.linker.options") {
        for operand in tuples.tuple(node)?.0 {
            if let Operand::String(option) = operand {
                flags.linker_options.push(tuples.unescape(option).into());
            }
        }
    }
    for &node in named("hipe.literals") {
        let (operands, _) = tuples.tuple(node)?;
        if let [Operand::String(name), Operand::Integer(value)] = operands[..] {
            flags.hipe_literals.push((String::from_utf8_lossy(name).into_owned(), value));
        }
    }
    let strings = |name: &str| -> Result<Vec<Box<[u8]>>> {
        let first = |&node| {
            Ok(tuples.tuple(node)?.0.first().and_then(|it| it.string()).map(|it| Box::from(tuples.unescape(it))))
        };
        named(name).iter().map(first).filter_map(Result::transpose).collect()
    };
    (flags.libraries, flags.command_lines) = (strings("llvm.dependent-libraries")?, strings("llvm.commandline")?);
    let idents = strings("llvm.ident")?;
    let versions = idents.iter().filter_map(|ident| super::version_in_ident(&String::from_utf8_lossy(ident)));
    flags.llvm_version = versions.max().or(flags.llvm_version);
    let is_elf = module.target.platform == Platform::Linux;
    for name in is_elf.then_some("llvm.linker.options").into_iter().chain(["llvm.pseudo_probe_desc"]) {
        if let Some(&node) = named(name).first() {
            return Err(super::refusal(format!("!{name}").as_bytes()).or_at(tuples.tuple(node)?.1));
        }
    }
    defaults.set(FunctionFlags::BRANCH_TARGETS, flags.branch_targets);
    defaults.set(FunctionFlags::SIGN_RETURN_ADDRESS, flags.sign_return_address);
    Ok(())
}

/// Keeps `module asm` for the assembler, and the symbols that it may name from the optimiser.
/// `find` gives the symbol that has a name in the IR.
pub fn apply_module_assembly(
    module: &mut Module,
    statements: &[Setting],
    find: impl Fn(&[u8]) -> Option<SymbolId>,
) -> Result<()> {
    for (position, text) in statements {
        let bare = text.split(|&byte| !byte.is_ascii_alphanumeric() && !b"_.$".contains(&byte));
        let quoted = text.split(|&byte| byte == b'"').skip(1).step_by(2);
        for word in bare.chain(quoted).filter(|word| !word.is_empty()) {
            let word = word.strip_prefix(b"$").unwrap_or(word);
            if let Some(id) = find(word).or_else(|| find(word.strip_prefix(b".L")?)) {
                module.symbols.declared[id].has_unseen_uses = true;
            }
        }
        module.assembly.push((*position, text[..].into()));
    }
    Ok(())
}
