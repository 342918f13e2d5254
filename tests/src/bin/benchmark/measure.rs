//! What a process costs.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// User and system time of all threads, in seconds.
    pub cpu: f64,
    pub wall: f64,
    /// Peak resident memory in MiB.
    pub memory: f64,
}

impl Cost {
    /// The better of two runs of one job. Noise only ever adds time.
    pub fn best(self, other: Cost) -> Cost {
        Cost { cpu: self.cpu.min(other.cpu), wall: self.wall.min(other.wall), memory: self.memory.max(other.memory) }
    }

    /// One job after another.
    pub fn then(self, other: Cost) -> Cost {
        Cost { cpu: self.cpu + other.cpu, wall: self.wall + other.wall, memory: self.memory.max(other.memory) }
    }
}

/// Runs a command that must succeed, and returns its cost and what it printed.
pub fn measure(command: &mut Command) -> (Cost, String) {
    // Linux starts a child's peak memory at its parent's, so ours is first reset to the little that we hold now.
    std::fs::write("/proc/self/clear_refs", "5").expect("the peak can be reset");
    let start = Instant::now();
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut printed = String::new();
    child.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
    let ended = child.wait4().unwrap();
    let wall = start.elapsed().as_secs_f64();
    assert!(ended.status.success(), "{command:?} ended with {}", ended.status);
    let usage = ended.rusage;
    (Cost { cpu: (usage.utime + usage.stime).as_secs_f64(), wall, memory: usage.maxrss as f64 / 1048576.0 }, printed)
}

/// Each job's best cost. The jobs take turns, so that a busy spell on the machine falls on all of them.
pub fn best_of<Job, const N: usize>(runs: usize, jobs: [Job; N], mut run: impl FnMut(&Job) -> Cost) -> [Cost; N] {
    let rounds = (0..runs).map(|_| jobs.each_ref().map(&mut run));
    rounds.reduce(|best, round| std::array::from_fn(|job| best[job].best(round[job]))).expect("at least one run")
}
