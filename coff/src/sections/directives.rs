//! `.drectve`: options that the object adds to the linker's command line.

use objwright_core::error::{Error, Result};
use objwright_core::image::{EntryKind, ImageBuilder, Location, SectionKind};
use objwright_core::ir::{DllStorage, Visibility};
use objwright_core::triple::Platform;

/// The most that Microsoft's linker gives a common symbol, which it aligns by its size.
const MOST_COMMON_ALIGNMENT: u64 = 32;

pub fn add_directives(builder: &mut ImageBuilder) -> Result<()> {
    let (module, mut text) = (builder.module, Vec::new());
    let is_gnu = module.target.platform == Platform::WindowsGnu;
    for option in &module.flags.linker_options {
        text.push(b' ');
        text.extend_from_slice(option);
    }
    for (id, symbol) in
        module.symbols.declared.entries().filter(|(_, symbol)| symbol.is_defined() && !symbol.is_local())
    {
        let blame = builder.blame(id);
        let Some(entry) = builder.symbols[id].entry.get() else { continue };
        let entry = &mut builder.image.entries[entry];
        let mut add = |option: &str, suffix: &str| add_option(&mut text, option, &symbol.name, suffix).map_err(&blame);
        if symbol.dll_storage == DllStorage::Export {
            let (option, data) = if is_gnu { ("-export:", ",data") } else { ("/EXPORT:", ",DATA") };
            add(option, if entry.kind == EntryKind::Function { "" } else { data })?;
        }
        if is_gnu && symbol.visibility == Visibility::Hidden && can_be_quoted(&symbol.name) {
            // Without any `dllexport`, MinGW's linkers export all that they are not told to leave out.
            add("-exclude-symbols:", "")?;
        }
        if !is_gnu && symbol.is_retained {
            add("/INCLUDE:", "")?;
        }
        match entry.location {
            Location::Common { alignment: 1 } => {}
            Location::Common { alignment } if is_gnu => add("-aligncomm:", &format!(",{}", alignment.ilog2()))?,
            Location::Common { alignment: alignment @ ..=MOST_COMMON_ALIGNMENT } => {
                entry.size = entry.size.max(alignment)
            }
            Location::Common { .. } => {
                let message = format!(
                    "a `common` variable's alignment passes this target's limit of {MOST_COMMON_ALIGNMENT} bytes"
                );
                return Err(blame(Error::limit(message)));
            }
            _ => {}
        }
    }
    if !text.is_empty() {
        let section = builder.image.section(".drectve", SectionKind::UNLOADED, None);
        builder.image.append_bytes(section, &text, 1)?;
    }
    Ok(())
}

/// Linkers split an option at these even within quotes.
fn can_be_quoted(name: &[u8]) -> bool {
    !name.iter().any(|byte| b"\",=".contains(byte) || byte.is_ascii_control()) && !name.ends_with(b"\\")
}

fn add_option(text: &mut Vec<u8>, option: &str, name: &[u8], suffix: &str) -> Result<()> {
    if !can_be_quoted(name) {
        return Err(Error::unsupported(format!("the linker's `{option}` cannot name `{}`", name.escape_ascii())));
    }
    let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_@".contains(byte));
    let quote: &[u8] = if is_plain { b"" } else { b"\"" };
    text.extend([b" ", option.as_bytes(), quote, name, quote, suffix.as_bytes()].concat());
    Ok(())
}
