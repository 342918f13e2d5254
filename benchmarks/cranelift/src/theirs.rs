//! Programs through Cranelift's builder.

use std::borrow::Cow;

use cranelift_codegen::Context;
use cranelift_codegen::inline::{Inline, InlineCommand};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, AbiParam, Block, ExternalName, InstBuilder, MemFlagsData, Value};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};

use crate::Entry;
use crate::syntax::{Expression, Less, Operator, Program, Statement};

/// Cranelift leaves the choice of what to inline to its user.
const MOST_INLINED_INSTRUCTIONS: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    SinglePass,
    Backtracking,
    Speed,
    SpeedWithInlining,
}

fn target(setting: Setting, is_pic: bool) -> OwnedTargetIsa {
    let (level, allocator) = match setting {
        Setting::SinglePass => ("none", "single_pass"),
        Setting::Backtracking => ("none", "backtracking"),
        Setting::Speed | Setting::SpeedWithInlining => ("speed", "backtracking"),
    };
    let mut flags = settings::builder();
    flags.set("opt_level", level).unwrap();
    flags.set("regalloc_algorithm", allocator).unwrap();
    flags.set("enable_verifier", "false").unwrap();
    flags.set("is_pic", &is_pic.to_string()).unwrap();
    isa::lookup(target_lexicon::HOST).unwrap().finish(settings::Flags::new(flags)).unwrap()
}

pub fn object(program: &Program, setting: Setting) -> Vec<u8> {
    let mut builder = ObjectBuilder::new(target(setting, true), "program", default_libcall_names()).unwrap();
    builder.unwind_info(true);
    let mut compiler = Compiler::new(ObjectModule::new(builder), setting);
    compiler.define(program);
    compiler.module.finish().emit().unwrap()
}

pub fn jit(setting: Setting) -> Compiler<JITModule> {
    Compiler::new(JITModule::new(JITBuilder::with_isa(target(setting, false), default_libcall_names())), setting)
}

pub fn load(jit: &mut Compiler<JITModule>, program: &Program) -> Entry {
    let last = jit.define(program);
    jit.module.finalize_definitions().unwrap();
    // SAFETY: a program's last function has this signature.
    unsafe { std::mem::transmute::<*const u8, Entry>(jit.module.get_finalized_function(last)) }
}

pub struct Compiler<M> {
    module: M,
    context: Context,
    scratch: FunctionBuilderContext,
    inliner: Option<Inliner>,
}

/// The bodies of the small functions, by their ids.
#[derive(Default)]
struct Inliner(Vec<Option<ir::Function>>);

impl Inline for Inliner {
    fn inline(
        &mut self,
        caller: &ir::Function,
        _: ir::Inst,
        _: ir::Opcode,
        callee: ir::FuncRef,
        _: &[Value],
    ) -> InlineCommand<'_> {
        let ExternalName::User(name) = caller.dfg.ext_funcs[callee].name else { return InlineCommand::KeepCall };
        match self.0.get(caller.params.user_named_funcs()[name].index as usize) {
            Some(Some(body)) => InlineCommand::Inline { callee: Cow::Borrowed(body), visit_callee: false },
            _ => InlineCommand::KeepCall,
        }
    }
}

impl<M: Module> Compiler<M> {
    fn new(module: M, setting: Setting) -> Compiler<M> {
        let inliner = (setting == Setting::SpeedWithInlining).then(Inliner::default);
        Compiler { context: module.make_context(), module, scratch: FunctionBuilderContext::new(), inliner }
    }

    /// Gives the last function's id.
    fn define(&mut self, program: &Program) -> FuncId {
        let Compiler { module, context, scratch, inliner } = self;
        let mut ids: Vec<FuncId> = Vec::new();
        for function in program {
            let signature = &mut context.func.signature;
            signature.params.resize(1 + function.parameters, AbiParam::new(I64));
            signature.returns.push(AbiParam::new(I64));
            let id = module.declare_function(&function.name, Linkage::Export, signature).unwrap();
            ids.push(id);

            let mut f = FunctionBuilder::new(&mut context.func, scratch);
            let entry = f.create_block();
            f.append_block_params_for_function_params(entry);
            f.switch_to_block(entry);
            f.seal_block(entry);
            // A variable that was never set reads as zero here too.
            let variables: Vec<Variable> = (0..function.variables).map(|_| f.declare_var(I64)).collect();
            for (index, &variable) in variables.iter().enumerate().take(function.parameters) {
                f.def_var(variable, f.block_params(entry)[1 + index]);
            }
            let mut lowering = Lowering { array: f.block_params(entry)[0], f, module, ids: &ids, variables };
            lowering.statements(&function.body);
            let result = lowering.value(&function.result);
            lowering.f.ins().return_(&[result]);
            lowering.f.finalize(lowering.module.target_config());

            if let Some(inliner) = inliner {
                context.inline(&mut *inliner).unwrap();
                let is_small = context.func.dfg.num_insts() <= MOST_INLINED_INSTRUCTIONS;
                inliner.0.push(is_small.then(|| context.func.clone()));
            }
            module.define_function(id, context).unwrap();
            module.clear_context(context);
        }
        ids[ids.len() - 1]
    }
}

struct Lowering<'a, M> {
    f: FunctionBuilder<'a>,
    module: &'a mut M,
    ids: &'a [FuncId],
    variables: Vec<Variable>,
    array: Value,
}

impl<M: Module> Lowering<'_, M> {
    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(variable, value) => {
                let value = self.value(value);
                self.f.def_var(self.variables[*variable], value);
            }
            Statement::Store { index, value } => {
                let (address, value) = (self.address(index), self.value(value));
                self.f.ins().store(MemFlagsData::trusted(), value, address, 0);
            }
            Statement::If(test, when_true, when_false) => {
                let [yes, no, end] = [(); 3].map(|()| self.f.create_block());
                self.branch(test, yes, no);
                self.arm(yes, when_true, end);
                self.arm(no, when_false, end);
                self.enter(end);
            }
            Statement::While(test, body) => {
                let [head, inside, end] = [(); 3].map(|()| self.f.create_block());
                self.f.ins().jump(head, &[]);
                self.f.switch_to_block(head);
                self.branch(test, inside, end);
                self.arm(inside, body, head);
                self.f.seal_block(head);
                self.enter(end);
            }
        }
    }

    fn enter(&mut self, block: Block) {
        self.f.switch_to_block(block);
        self.f.seal_block(block);
    }

    fn arm(&mut self, block: Block, statements: &[Statement], next: Block) {
        self.enter(block);
        self.statements(statements);
        self.f.ins().jump(next, &[]);
    }

    fn branch(&mut self, Less(left, right): &Less, yes: Block, no: Block) {
        let (left, right) = (self.value(left), self.value(right));
        let is_less = self.f.ins().icmp(IntCC::SignedLessThan, left, right);
        self.f.ins().brif(is_less, yes, &[], no, &[]);
    }

    fn address(&mut self, index: &Expression) -> Value {
        let (index, three) = (self.value(index), self.f.ins().iconst(I64, 3));
        let offset = self.f.ins().ishl(index, three);
        self.f.ins().iadd(self.array, offset)
    }

    fn value(&mut self, expression: &Expression) -> Value {
        match expression {
            Expression::Number(number) => self.f.ins().iconst(I64, *number),
            Expression::Variable(variable) => self.f.use_var(self.variables[*variable]),
            Expression::Binary(operator, operands) => {
                let (left, right) = (self.value(&operands[0]), self.value(&operands[1]));
                match operator {
                    Operator::Add => self.f.ins().iadd(left, right),
                    Operator::Subtract => self.f.ins().isub(left, right),
                    Operator::Multiply => self.f.ins().imul(left, right),
                    Operator::And => self.f.ins().band(left, right),
                    Operator::Xor => self.f.ins().bxor(left, right),
                    Operator::ShiftRight => self.f.ins().ushr(left, right),
                }
            }
            Expression::Load(index) => {
                let address = self.address(index);
                self.f.ins().load(I64, MemFlagsData::trusted(), address, 0)
            }
            Expression::Call(callee, arguments) => {
                let mut values = vec![self.array];
                values.extend(arguments.iter().map(|argument| self.value(argument)));
                let callee = self.module.declare_func_in_func(self.ids[*callee], self.f.func);
                let call = self.f.ins().call(callee, &values);
                self.f.inst_results(call)[0]
            }
        }
    }
}
