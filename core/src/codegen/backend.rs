//! Everything that a target gives the shared passes.

use crate::codegen::context::{Context, Machine};
use crate::codegen::emit::Emitter;
use crate::codegen::frame::Frame;
use crate::codegen::legalize::VectorUnit;
use crate::codegen::machine::MachineFunction;
use crate::codegen::select;
use crate::error::Result;
use crate::image::ObjectRules;

pub struct Backend {
    pub machine: &'static Machine,
    pub vectors: &'static dyn VectorUnit,
    pub selection: &'static select::Hooks,
    /// Improves allocated code at `-O2`. It may turn instructions into `Operation::Nothing`.
    pub polish: fn(&Context, &Frame, &mut MachineFunction),
    /// Calls [`Emitter::run`] with the target's assembler.
    pub emit: fn(&mut Emitter) -> Result<()>,
    pub objects: &'static dyn ObjectRules,
}
