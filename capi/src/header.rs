//! Writes `objwright.h`.

use crate::choices::ENUMERATIONS;
use crate::declare::Declaration;
use crate::{compile, errors, instructions, jit, module, session};

const OPENING: &str = r#"/* The C interface of objwright. Generated from the sources in capi/src: do not edit.
 *
 * A handle whose id is 0 is null. A function that gives an ow_error has succeeded if that is null; otherwise free it.
 * The other functions that take a module give zeros when they fail, and the module keeps the first error.
 * Strings are UTF-8. Strings and lists are copied, and must be valid only during the call. */
#ifndef OBJWRIGHT_H
#define OBJWRIGHT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

"#;

const LISTS: &str = r#"typedef struct { const char *const *items; size_t count; } ow_string_list;
typedef struct { const void *items; size_t count; } ow_bytes;
typedef struct { ow_value first, second; } ow_value_pair;

/* In C, a list of handles: OW_LIST(ow_value, left, right). */
#define OW_LIST(type, ...) \
    ((type##_list){(const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type)})
"#;

const CLOSING: &str = "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";

/// The text of the header.
pub fn header() -> String {
    let mut text = String::from(OPENING);
    let objects = ["ow_error", "ow_options", "ow_output", "ow_jit", "ow_loaded", "ow_module"];
    for name in objects.iter().chain(session::HANDLES) {
        text += &format!("typedef struct {{ uint64_t id; }} {name};\n");
    }
    text += "\n";
    for item in ["ow_module", "ow_type", "ow_symbol", "ow_value", "ow_block", "uint32_t", "uint64_t", "int64_t"] {
        let stem = item.trim_start_matches("ow_").trim_end_matches("_t");
        text += &format!("typedef struct {{ const {item} *items; size_t count; }} ow_{stem}_list;\n");
    }
    text += LISTS;
    for (name, prefix, members) in ENUMERATIONS {
        text += "\ntypedef enum {\n";
        for (number, member) in members.iter().enumerate() {
            text += &format!("    {prefix}{} = {number},\n", in_capitals(member));
        }
        text += &format!("}} {name};\n");
    }
    for (title, declarations) in [
        ("Errors", errors::functions()),
        ("Compiling", compile::functions()),
        ("The JIT", jit::functions()),
        ("Modules", module::functions()),
        ("Types, symbols and sources", module::steps()),
        ("Signatures, records and data: each call gives a new handle", module::descriptions::steps()),
        ("The open function", instructions::steps()),
    ] {
        text += &format!("\n/* ---- {title} ---- */\n\n");
        text.extend(declarations.iter().map(prototype));
    }
    text + CLOSING
}

fn in_capitals(name: &str) -> String {
    let mut capitals = String::new();
    for (previous, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        capitals.extend((previous.is_lowercase() && letter.is_uppercase()).then_some('_'));
        capitals.push(letter.to_ascii_uppercase());
    }
    capitals
}

fn prototype(declaration: &Declaration) -> String {
    let named = |ty: &str, name: &str| format!("{ty}{}{name}", if ty.ends_with('*') { "" } else { " " });
    let comment: String = declaration.comment.iter().map(|line| ["/*", line, " */\n"].concat()).collect();
    let parameters: Vec<String> = declaration.parameters.iter().map(|(ty, name)| named(ty, name)).collect();
    format!("{comment}{}({});\n", named(&declaration.result, declaration.name), parameters.join(", "))
}
