//! What is being fuzzed, and how one of its inputs becomes a module.

use std::borrow::Cow;
use std::sync::LazyLock;

use objwright_tests::Target;
use objwright_tests::fuzz::originals::as_module;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Text,
    Bitcode,
    Assembly,
}

pub static LANGUAGE: LazyLock<Language> = LazyLock::new(|| match std::env::var("FUZZ_LANGUAGE").as_deref() {
    Ok("text") => Language::Text,
    Ok("bitcode") => Language::Bitcode,
    Ok("assembly") => Language::Assembly,
    _ => panic!("the language is text, bitcode or assembly"),
});

/// The first byte of an input of assembly chooses among these.
pub const TARGETS: [Target; 3] = [Target::X86_64, Target::AArch64, Target::Windows];
/// In an input of assembly, what follows this is the template of a function.
pub const TEMPLATE: char = '\x0c';

impl Language {
    pub fn module(self, input: &[u8]) -> Cow<'_, [u8]> {
        let (Language::Assembly, [choice, text @ ..]) = (self, input) else { return input.into() };
        let text = String::from_utf8_lossy(text);
        let (outside, template) = text.split_once(TEMPLATE).unwrap_or((&text, ""));
        let mut module = as_module(TARGETS[usize::from(*choice) % TARGETS.len()], outside);
        if !template.is_empty() {
            let template = template.replace('\\', "\\5C").replace('"', "\\22");
            module += &format!(
                "@data = global i64 0
                define i64 @function(i32 %n, ptr %p, <4 x float> %v) {{
                  %result = call i64 asm sideeffect \"{template}\", \"=r,r,*m,i,x,i\"(
                    i32 %n, ptr elementtype(i64) %p, i32 12, <4 x float> %v, ptr @data)
                  ret i64 %result
                }}"
            );
        }
        module.into_bytes().into()
    }
}
