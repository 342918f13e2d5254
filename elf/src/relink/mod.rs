//! The relinker: many objects and archives in, one relocatable object out.
//!
//! `Relinker::run` lists the passes. Each refines one `model::Link`, which borrows the inputs' bytes; section contents
//! are not copied until they are written.

mod archive;
mod bounds;
mod collect;
mod compression;
mod eh_frame;
mod error;
mod exports;
mod globals;
mod groups;
mod inlined;
mod input;
mod layout;
mod limits;
mod load;
mod map;
mod model;
mod notes;
mod old_copies;
mod parse;
mod probes;
mod references;
mod relative;
mod replace;
mod resolve;
mod sframe;
mod symbol_table;
mod wrappers;
mod write;

use std::io::{self, BufWriter, Write};
use std::path::Path;

pub use error::{Error, demangle};
pub use input::Input;

/// What to hide, rename and drop. The default merges the inputs and changes no symbol.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Globs of the symbols to pull from archives and leave global. If there is one, all other definitions become local.
    pub keep: Vec<String>,
    /// Makes hidden definitions local, unless `keep` spells out their name.
    pub localize_hidden: bool,
    /// Goes before the name of every global symbol that the inputs define and `rename` does not name.
    pub prefix: String,
    /// Old and new names, for definitions and references alike.
    pub rename: Vec<(String, String)>,
    /// Drops the sections that nothing kept can reach.
    pub gc_sections: bool,
    /// Takes every member of every archive, needed or not.
    pub whole_archive: bool,
    /// Only warns where a patch cannot reach every use of what it replaces.
    pub allow_old_copies: bool,
}

/// One relinking job: options, inputs and patches.
#[derive(Debug)]
pub struct Relinker {
    options: Options,
    inputs: Vec<Input>,
    patches: Vec<Input>,
    arena: input::Arena,
}

impl Relinker {
    /// A job with no inputs yet.
    pub fn new(options: Options) -> Self {
        Relinker { options, inputs: Vec::new(), patches: Vec::new(), arena: input::Arena::default() }
    }

    /// Adds an object or an archive. Sections, and so constructors, keep the order of the inputs.
    pub fn add(&mut self, input: Input) -> &mut Self {
        self.inputs.push(input);
        self
    }

    /// Adds an object whose definitions replace those of the other inputs.
    pub fn add_patch(&mut self, patch: Input) -> &mut Self {
        self.patches.push(patch);
        self
    }

    /// Decides what the result holds. The only files that this reads are the members of thin archives.
    pub fn run(&mut self) -> Result<Output<'_>, Error> {
        self.arena = input::Arena::default();
        let keep = exports::Keep::new(&self.options)?;
        let mut link = load::load(&self.patches, &self.inputs, &self.options, &keep, &self.arena)?;
        groups::drop_duplicates(&mut link);
        resolve::resolve(&mut link)?;
        let doubts = replace::redirect_local_references(&mut link);
        exports::choose(&mut link, &keep)?;
        groups::detach_private(&mut link);
        bounds::prefix_tables(&mut link)?;
        if self.options.gc_sections {
            collect::drop_unreached(&mut link)?;
        }
        old_copies::check(&mut link, &doubts)?;
        eh_frame::trim(&mut link)?;
        sframe::combine(&mut link)?;
        probes::trim(&mut link);
        notes::combine(&mut link)?;
        let mut layout = layout::lay_out(&mut link)?;
        references::survey(&mut link, &mut layout)?;
        let file = write::File::plan(&mut link, layout)?;
        Ok(Output { link, file })
    }
}

/// The result of a job, ready to be written. The same job always gives the same bytes.
///
/// Compressed sections are expanded as they are written, so damage in one shows as an [`io::ErrorKind::InvalidData`].
pub struct Output<'a> {
    link: model::Link<'a>,
    file: write::File,
}

impl Output<'_> {
    /// The members of the archive at `path` that the result does not hold, as `archive(member)`.
    pub fn members_left_out(&self, path: &Path) -> impl Iterator<Item = String> {
        self.link.left_out.iter().filter(move |member| member.path == path).map(ToString::to_string)
    }

    /// What the user should know, such as a patch that replaces nothing.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.link.warnings.iter().map(String::as_str)
    }

    /// Writes the relocatable object. `out` needs no buffer.
    pub fn write_object(&self, out: impl Write) -> io::Result<()> {
        buffered(out, |out| self.file.write(&self.link, out))
    }

    /// Writes an indexed archive whose one member is the object.
    pub fn write_archive(&self, out: impl Write) -> io::Result<()> {
        buffered(out, |out| {
            archive::write_one_member(&self.link, self.file.size, out, |out| self.file.write(&self.link, out))
        })
    }

    /// Writes the map: where each section came from, what was dropped, and why the rest was kept.
    pub fn write_map(&self, out: impl Write) -> io::Result<()> {
        buffered(out, |out| map::write(&self.link, &self.file.sections, out))
    }
}

impl std::fmt::Debug for Output<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Output").field("size", &self.file.size).finish_non_exhaustive()
    }
}

/// A concrete type, so that small writes inline and the writer is compiled once.
type Sink<'a> = BufWriter<&'a mut dyn Write>;

fn buffered(mut out: impl Write, fill: impl FnOnce(&mut Sink) -> io::Result<()>) -> io::Result<()> {
    let mut sink: Sink = BufWriter::with_capacity(256 << 10, &mut out);
    fill(&mut sink)?;
    sink.flush()
}
