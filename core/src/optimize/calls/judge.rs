//! Decides whether a call is inlined.
//!
//! The callee is already simplified, so its size is close to what it would add. Where the call has constant arguments
//! or passes slots, the callee is walked as if it had been inlined, and only what would remain is counted.

use crate::id::IdVec;
use crate::ir::{Block, CallFlags, Function, FunctionFlags, FunctionId, Opcode, ParameterFlags, Value};
use crate::optimize::demands::Demands;
use crate::optimize::evaluate::{edge_taken, evaluate, number};
use crate::optimize::measure::{CALL_COST, cost};
use crate::optimize::program::Finished;
use crate::optimize::setting::Setting;

/// How much longer than the call a callee may be.
const ALLOWANCE: u32 = 40;
const HINTED_ALLOWANCE: u32 = 60;
const COLD_ALLOWANCE: u32 = 3;
const HOT_ALLOWANCE: u32 = 80;
const COLD_FREQUENCY: f32 = 1.0 / 100.0;
/// Only a call in a loop runs this often.
const HOT_FREQUENCY: f32 = 4.0;
/// For a function that has no other caller, and so goes away.
const SOLE_ALLOWANCE: u32 = 2500;
const MOST_ABSORPTIONS: u32 = 12;
/// A larger callee is not walked in the hope that most of it folds.
const MOST_WALKED: u32 = 600;
/// A caller of this size takes in only what makes it no larger.
const LARGEST_CALLER: u32 = 20_000;
const MOST_FRAME: u64 = 16 << 10;
const MOST_FRAME_IN_RECURSION: u64 = 1 << 10;

/// What a callee may ask for only if its caller does too.
const INHERITED: FunctionFlags = FunctionFlags::STRICT_FLOAT
    .union(FunctionFlags::NO_IMPLICIT_FLOAT)
    .union(FunctionFlags::NULL_IS_VALID)
    .union(FunctionFlags::NO_BUILTIN)
    .union(FunctionFlags::SOME_NO_BUILTIN)
    .union(FunctionFlags::NO_JUMP_TABLES)
    .union(FunctionFlags::PROBE_STACK)
    .union(FunctionFlags::SPLIT_STACK)
    .union(FunctionFlags::PROTECT_STACK)
    .union(FunctionFlags::PROTECT_STACK_STRONG)
    .union(FunctionFlags::PROTECT_STACK_ALWAYS);

/// A call that might be inlined.
pub struct Site<'a> {
    pub call: Value,
    pub id: FunctionId,
    pub callee: &'a Finished,
    /// How often the call runs, for each run of the caller.
    pub frequency: f32,
    pub is_sole: bool,
    pub caller_size: u32,
    pub caller_demands: Demands,
}

#[derive(Clone, Copy, PartialEq)]
enum Guess {
    Unknown,
    Number(u128),
    /// An address in one of the caller's slots.
    Slot,
    Symbol,
}

#[derive(Default)]
pub struct Judge {
    guesses: IdVec<Value, Guess>,
    /// How many of the edges that lead to each block may be taken.
    entries: IdVec<Block, u32>,
}

/// Why the callee's code cannot stand in the caller.
fn mismatch(setting: &Setting, caller: &Function, site: &Site) -> Option<&'static str> {
    let (header, body) = (&setting.module.functions[site.id], &site.callee.body);
    let (call, signature) = (&caller.calls[caller[site.call].call()], &header.signature);
    let passed = &caller.arguments[call.arguments.range()];
    let shape = |it: &crate::ir::Parameter| (it.ty, it.flags.contains(ParameterFlags::BY_VALUE));
    let passes_wide_vectors = || {
        body.arguments
            .iter()
            .chain(body.calls.iter().map(|it| &it.result))
            .any(|it| it.ty.is_vector() && it.ty.total_bits() > 128)
    };
    let (own, other) = (&setting.header.attributes, &header.attributes);
    let is_alike = own.has_features_of(other);
    let [our_features, their_features] =
        [setting.id, site.id].map(|id| if is_alike { 0 } else { (setting.features_of)(id) });
    Some(match (caller.exceptions.personality, body.exceptions.personality) {
        _ if call.convention != signature.convention
            || call.result.ty != signature.result.ty
            || passed.len() < signature.parameters.len()
            || !passed.iter().zip(&signature.parameters).all(|(one, other)| shape(one) == shape(other)) =>
        {
            "the call does not match its signature"
        }
        _ if signature.convention != setting.header.signature.convention
            && !(signature.convention.is_plain() && setting.header.signature.convention.is_plain()) =>
        {
            "its convention has rules of its own"
        }
        _ if site.caller_demands.clash_with(site.callee.summary.demands) => "no one frame would suit both",
        (Some(ours), Some(theirs)) if ours != theirs => "it has another personality routine",
        _ if their_features & !our_features != 0 => "it needs processor features that the caller lacks",
        _ if their_features != our_features && passes_wide_vectors() => "the caller would pass its vectors differently",
        _ => return None,
    })
}

impl Judge {
    /// Gives the reason either way.
    pub fn judge(&mut self, setting: &Setting, caller: &Function, site: &Site) -> Result<&'static str, &'static str> {
        let (summary, attributes) = (&site.callee.summary, setting.module.functions[site.id].attributes.flags);
        let flags = caller.calls[caller[site.call].call()].flags;
        if let Some(reason) = summary.obstacle.or_else(|| mismatch(setting, caller, site)) {
            return Err(reason);
        } else if flags.intersects(CallFlags::MUST_TAIL | CallFlags::STATEPOINT)
            || flags & (CallFlags::NO_INLINE | CallFlags::ALWAYS_INLINE) == CallFlags::NO_INLINE
        {
            return Err("the call is marked to stay one");
        } else if flags.contains(CallFlags::ALWAYS_INLINE) || attributes.contains(FunctionFlags::ALWAYS_INLINE) {
            // Only a tree of such functions that doubles at each level comes near this.
            return if site.caller_size + summary.size <= 8 * LARGEST_CALLER {
                Ok("it is marked `alwaysinline`")
            } else {
                Err("the caller is too large")
            };
        }
        let is_recursive = setting.program.is_some_and(|program| program.is_recursive[setting.id]);
        if setting.has(FunctionFlags::OPTIMIZE_NONE) {
            return Err("the caller is marked `optnone`");
        } else if let Some(reason) = summary.drawback {
            return Err(reason);
        } else if !setting.header.attributes.flags.contains(attributes & INHERITED) {
            return Err("it has attributes that the caller lacks");
        } else if summary.frame > if is_recursive { MOST_FRAME_IN_RECURSION } else { MOST_FRAME } {
            return Err("its frame is too large");
        }
        let saved = CALL_COST + caller.operands(site.call).len() as u32;
        let allowance = match () {
            () if site.caller_size > LARGEST_CALLER => 0,
            () if site.is_sole && summary.size <= SOLE_ALLOWANCE && summary.absorptions < MOST_ABSORPTIONS => {
                return Ok("it has no other caller");
            }
            () if setting.for_size => 0,
            () if site.frequency < COLD_FREQUENCY || flags.contains(CallFlags::COLD) => COLD_ALLOWANCE,
            () if site.frequency >= HOT_FREQUENCY => HOT_ALLOWANCE,
            () if attributes.contains(FunctionFlags::INLINE_HINT) => HINTED_ALLOWANCE,
            () => ALLOWANCE,
        };
        // Straight code costs less than its size, since it joins the code around it. A slot may get out of memory.
        let passes_slot =
            caller.operands(site.call).iter().any(|&it| caller[caller.resolved(it)].opcode == Opcode::SlotAddress);
        let most =
            saved + allowance + if site.callee.body.blocks.len() == 1 || passes_slot { allowance / 2 } else { 0 };
        if summary.size <= most {
            Ok("it is small")
        } else if summary.size <= MOST_WALKED && self.remainder_fits(caller, site, most) {
            Ok("little of it remains with these arguments")
        } else {
            Err(if allowance == COLD_ALLOWANCE {
                "it is too large for a call that seldom runs"
            } else {
                "it is too large"
            })
        }
    }

    /// Whether what would remain of the callee costs at most `most`.
    fn remainder_fits(&mut self, caller: &Function, site: &Site, most: u32) -> bool {
        let body = &site.callee.body;
        let guess_of = |&argument: &Value| match caller[caller.resolved(argument)].opcode {
            Opcode::SlotAddress => Guess::Slot,
            Opcode::Symbol => Guess::Symbol,
            _ => number(caller, caller.resolved(argument)).map_or(Guess::Unknown, Guess::Number),
        };
        let arguments = caller.operands(site.call)[1..].iter().map(guess_of);
        if arguments.clone().all(|guess| guess == Guess::Unknown) && !body.opcodes.contains(Opcode::IsConstant) {
            return false;
        }
        self.guesses.reset(body.values.len(), Guess::Unknown);
        body.parameters(Block::ENTRY)
            .iter()
            .zip(arguments)
            .for_each(|(&parameter, guess)| self.guesses[parameter] = guess);
        self.entries.reset(body.blocks.len(), 0);
        self.entries[Block::ENTRY] = 1;
        let mut total: u32 = 0;
        // A finished body's blocks are in reverse postorder.
        for block in body.blocks.ids() {
            if self.entries[block] == 0 {
                continue;
            }
            let mut taken = None;
            for &value in body.instructions(block) {
                if matches!(body[value].opcode, Opcode::Branch | Opcode::Switch) {
                    taken = self.known(body, body[value].operand()).map(|tested| edge_taken(body, value, tested));
                }
                total += if taken.is_some() || self.folds(body, value) { 0 } else { cost(body, value) };
            }
            if total > most {
                return false;
            }
            for (_, edge) in
                body.edges(block).iter().enumerate().filter(|&(side, _)| taken.is_none_or(|taken| taken == side))
            {
                self.entries[edge.target] += 1;
            }
        }
        true
    }

    fn known(&self, body: &Function, value: Value) -> Option<u128> {
        if let Guess::Number(bits) = self.guesses[value] { Some(bits) } else { number(body, value) }
    }

    fn folds(&mut self, body: &Function, value: Value) -> bool {
        let instruction = &body[value];
        let first = body.operands(value).first().map_or(Guess::Unknown, |&first| self.guesses[first]);
        let is_address = matches!(first, Guess::Slot | Guess::Symbol);
        self.guesses[value] = match instruction.opcode {
            Opcode::Load | Opcode::Store => return first == Guess::Slot && !instruction.is_ordered(),
            // A call that becomes direct may be inlined in turn.
            Opcode::Call | Opcode::Invoke => return first == Guess::Symbol,
            Opcode::Offset if is_address => first,
            Opcode::Index if is_address && self.known(body, instruction.right()).is_some() => first,
            Opcode::IsConstant => Guess::Number(matches!(first, Guess::Number(_)).into()),
            Opcode::Compare
                if is_address
                    && instruction.predicate().is_equality()
                    && number(body, instruction.right()) == Some(0) =>
            {
                Guess::Number((instruction.predicate() == crate::ir::Predicate::NotEqual).into())
            }
            _ => evaluate(body, instruction, |operand| self.known(body, operand)).map_or(Guess::Unknown, Guess::Number),
        };
        self.guesses[value] != Guess::Unknown
    }
}
