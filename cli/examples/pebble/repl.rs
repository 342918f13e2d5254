//! The REPL. Each entry becomes a module of the JIT: definitions stay, and anything else is run and freed.

use std::cell::Cell;
use std::error::Error;
use std::ffi::c_void;
use std::io::{BufRead, Write};

use objwright::build::Module;
use objwright::jit::{Jit, ModuleId};
use objwright::{Options, Target};

use super::heap::{HEAP, allocate};
use super::{generate, syntax};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

thread_local! {
    static UNCAUGHT: Cell<Option<i64>> = const { Cell::new(None) };
}

extern "C" fn uncaught(number: i64) -> i64 {
    UNCAUGHT.set(Some(number));
    0
}

unsafe extern "C" {
    safe fn fflush(stream: Option<&mut c_void>) -> i32;
}

pub struct Session {
    jit: Jit,
    /// The text of the definitions so far.
    known: String,
}

impl Session {
    pub fn new() -> Result<Session> {
        let jit = Jit::new(&Options::default())?;
        // SAFETY: C++'s library, which throws and catches for us, has harmless constructors.
        unsafe { jit.load_library("libstdc++.so.6")? };
        jit.define("allocate", allocate as *const c_void)?;
        jit.define("uncaught", uncaught as *const c_void)?;
        Ok(Session { jit, known: "extern uncaught(number);\n".into() })
    }

    /// Takes definitions, statements or an expression, and gives the expression's value.
    pub fn enter(&mut self, text: &str) -> Result<Option<i64>> {
        if matches!(text.split_whitespace().next(), Some("fn" | "extern")) {
            self.load(text)?;
            self.known.extend([text, "\n"]);
            return Ok(None);
        }
        let is_expression = !text.trim_end().ends_with([';', '}']);
        let body = if is_expression { format!("return {text};") } else { text.into() };
        let module = self.load(&format!("fn entry() {{ try {{ {body}\n}} catch thrown {{ uncaught(thrown); }} }}"))?;
        // SAFETY: that is the signature of `entry`, and it is not called again.
        let value = unsafe { std::mem::transmute::<*mut c_void, extern "C" fn() -> i64>(self.jit.lookup("entry")?)() };
        HEAP.with_borrow_mut(|heap| heap.maps = Default::default());
        // SAFETY: it has returned.
        unsafe { self.jit.free(module)? };
        match UNCAUGHT.take() {
            Some(number) => Err(format!("uncaught exception {number}").into()),
            None => Ok(is_expression.then_some(value)),
        }
    }

    fn load(&mut self, text: &str) -> Result<ModuleId> {
        // The earlier functions are only declared, and the JIT finds them by name.
        let mut functions = syntax::parse(&self.known)?;
        functions.iter_mut().for_each(|function| function.body = None);
        functions.extend(syntax::parse(text)?);
        let mut module = Module::new(Target::from_triple(std::env::consts::ARCH)?);
        generate::program(&mut module, &functions)?;
        // SAFETY: Pebble has no constructors.
        let module = unsafe { self.jit.add_module(&module)? };
        for section in self.jit.sections("objwright_pointer_maps") {
            // SAFETY: these are loaded maps, and `enter` forgets them before it frees a module.
            HEAP.with_borrow_mut(|heap| unsafe { heap.maps.add(&*section) })?;
        }
        Ok(module)
    }
}

pub fn run() -> Result<()> {
    let (mut session, mut entry) = (Session::new()?, String::new());
    for line in std::io::stdin().lock().lines() {
        entry.extend([&line?, "\n"]);
        if entry.matches('{').count() > entry.matches('}').count() || entry.trim().is_empty() {
            continue;
        }
        let outcome = session.enter(std::mem::take(&mut entry).trim());
        fflush(None);
        match outcome {
            Ok(Some(value)) => writeln!(std::io::stdout(), "{value}")?,
            Ok(None) => {}
            Err(error) => eprintln!("{error}"),
        }
    }
    Ok(())
}
