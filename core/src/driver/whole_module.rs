//! Takes a module through the optimiser's first two stages, which need all of it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};

use super::Bodies;
use super::pipeline::Worker;
use super::threads::{FirstFault, lock, on_threads, useful_threads};
use crate::error::{Error, Result};
use crate::id::IdVec;
use crate::ir::{Function, FunctionId, Module, SymbolId};
use crate::optimize::{Program, Reacher, plan};
use crate::options::Options;
use crate::statistics::Statistics;

#[derive(Default)]
pub struct OptimizedModule {
    pub program: Program,
    /// The definitions that nothing needs.
    pub unused: IdVec<SymbolId, bool>,
    pub warnings: Vec<Error>,
    pub statistics: Statistics,
}

/// The search for the functions that are needed, which goes on as their bodies are read.
struct Search<'a> {
    reacher: Reacher<'a>,
    bodies: IdVec<FunctionId, Option<Function>>,
    /// How many threads are reading a body, which may name more.
    busy: usize,
    /// How many wait for that. To wake none still costs a system call.
    idle: usize,
}

impl OptimizedModule {
    pub fn new<B: Bodies>(module: &Module, bodies: &B, options: &Options) -> Result<OptimizedModule> {
        let threads = useful_threads(bodies, module.functions.ids(), options);
        let mut optimized = OptimizedModule::default();
        let Search { reacher, bodies: simplified, .. } = optimized.read_needed(module, bodies, options, threads)?;
        let order: Vec<FunctionId>;
        (optimized.program, order) = plan(module, &reacher.is_reached, &simplified);
        optimized.take_turns(module, bodies, options, threads, &order, simplified)?;

        let mut reacher = Reacher::new(module, false);
        while let Some(id) = reacher.waiting.pop() {
            reacher.add_body(optimized.program.body(id));
        }
        let is_unused = |id: SymbolId| module.symbols[id].is_defined() && !reacher.is_reached[id];
        optimized.unused.extend(module.symbols.declared.ids().map(is_unused));
        Ok(optimized)
    }

    pub fn gather(&mut self, shares: Vec<(Vec<Error>, Statistics)>) {
        for (warnings, statistics) in shares {
            self.warnings.extend(warnings);
            self.statistics.merge(&statistics);
        }
    }

    /// The body of a function that nothing reaches is never read.
    fn read_needed<'a, B: Bodies>(
        &mut self,
        module: &'a Module,
        bodies: &B,
        options: &Options,
        threads: usize,
    ) -> Result<Search<'a>> {
        let mut search = Search { reacher: Reacher::new(module, true), bodies: IdVec::default(), busy: 0, idle: 0 };
        search.bodies.resize_with(module.functions.len(), || None);
        let (search, has_news, fault) = (Mutex::new(search), Condvar::new(), FirstFault::default());
        self.gather(on_threads(threads, || {
            let mut worker: Worker<B> = Worker::new(module, bodies, options);
            let mut state = lock(&search);
            loop {
                if let Some(id) = state.reacher.waiting.pop() {
                    state.busy += 1;
                    drop(state);
                    let body = fault.note(id, worker.simplify_alone(id));
                    state = lock(&search);
                    body.iter().for_each(|body| state.reacher.add_body(body));
                    state.bodies[id] = body;
                    state.busy -= 1;
                    if state.idle > 0 {
                        has_news.notify_all();
                    }
                } else if state.busy == 0 {
                    break worker.finish();
                } else {
                    state.idle += 1;
                    state = has_news.wait(state).unwrap_or_else(std::sync::PoisonError::into_inner);
                    state.idle -= 1;
                }
            }
        }));
        fault.check().map(|()| search.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    fn take_turns<B: Bodies>(
        &mut self,
        module: &Module,
        bodies: &B,
        options: &Options,
        threads: usize,
        order: &[FunctionId],
        simplified: IdVec<FunctionId, Option<Function>>,
    ) -> Result<()> {
        let (next, simplified, fault) = (AtomicUsize::new(0), Mutex::new(simplified), FirstFault::default());
        let program = &self.program;
        let shares = on_threads(threads, || {
            let mut worker: Worker<B> = Worker::new(module, bodies, options).knowing(program, &[]);
            while let Some(&id) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
                let body = lock(&simplified)[id].take().expect("each function has one turn");
                program.finished[id].get_or_init(|| fault.note(id, worker.take_turn(&body)));
            }
            worker.finish()
        });
        self.gather(shares);
        fault.check()
    }
}
