//! Shares a module's functions among threads, so that neither the result nor the error depends on them.

use std::num::NonZeroUsize;
use std::sync::Mutex;

use super::Bodies;
use crate::error::{Error, Result};
use crate::ir::FunctionId;
use crate::options::Options;

/// A thread costs about a millisecond of CPU time, which is a tenth of what twice this many bytes of bodies take.
pub const BYTES_PER_THREAD: usize = 256 << 10;
const THREAD_STACK: usize = 8 << 20;

/// How many threads help with these functions.
pub fn useful_threads(
    bodies: &impl Bodies,
    functions: impl ExactSizeIterator<Item = FunctionId>,
    options: &Options,
) -> usize {
    let count = functions.len();
    let useful = (functions.map(|id| bodies.size(id)).sum::<usize>() / BYTES_PER_THREAD).min(count);
    let allowed = || options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    if useful > 1 { useful.min(allowed()) } else { 1 }
}

/// Runs `work` on this thread and on `threads - 1` others.
pub fn on_threads<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        // A thread that the system refuses only leaves more for the others.
        let spawn = |_| std::thread::Builder::new().stack_size(THREAD_STACK).spawn_scoped(scope, &work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own = work();
        let joined = helpers.into_iter().map(|helper| helper.join().expect("workers catch their panics"));
        [own].into_iter().chain(joined).collect()
    })
}

/// Of several faulty functions, keeps the error of the first in the module.
#[derive(Default)]
pub struct FirstFault(Mutex<Option<(FunctionId, Error)>>);

impl FirstFault {
    pub fn note<T>(&self, id: FunctionId, outcome: Result<T>) -> Option<T> {
        let note = |error: Error| {
            let mut first = lock(&self.0);
            if first.as_ref().is_none_or(|first| id < first.0) {
                *first = Some((id, error));
            }
        };
        outcome.map_err(note).ok()
    }

    pub fn is_before(&self, id: FunctionId) -> bool {
        lock(&self.0).as_ref().is_some_and(|first| first.0 < id)
    }

    pub fn check(&self) -> Result<()> {
        lock(&self.0).take().map_or(Ok(()), |(_, error)| Err(error))
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
