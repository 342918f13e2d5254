//! Runs seeded cases in this process, and names the seed of any that fails, panics, hangs or ends the process.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::workspace_root;

const LONGEST_CASE: Duration = Duration::from_secs(20);
const MOST_FAULTS: usize = 40;

/// A case that ended well.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    Refused,
}

pub struct Fuzzer {
    name: &'static str,
    seeds: Range<u64>,
    duration: Duration,
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

impl Fuzzer {
    /// Tries `count` seeds from `FUZZ_SEED`, or `FUZZ_CASES` of them, or as many as `FUZZ_SECONDS` allow.
    pub fn new(name: &'static str, count: u64) -> Fuzzer {
        let (first, seconds) = (setting("FUZZ_SEED").unwrap_or(0), setting("FUZZ_SECONDS"));
        let count = setting("FUZZ_CASES").unwrap_or(if seconds.is_some() { u64::MAX } else { count });
        let duration = seconds.map_or(Duration::MAX, Duration::from_secs);
        Fuzzer { name, seeds: first..first.saturating_add(count), duration }
    }

    fn path(&self, suffix: impl std::fmt::Display) -> PathBuf {
        workspace_root().join(format!("target/fuzz/{}-{suffix}", self.name))
    }

    /// Has `judge` try each input that `generate` makes, and keeps those that fail. One in twenty must be accepted,
    /// or the damage is too coarse to reach anything.
    pub fn run<T>(
        &self,
        generate: impl Fn(&mut Rng) -> (Vec<u8>, T),
        judge: impl Fn(&[u8], T) -> Result<Verdict, String>,
    ) {
        fs::create_dir_all(self.path("").parent().unwrap()).unwrap();
        // Nothing can be printed after a stack overflow or a failed allocation.
        let latest = File::create(self.path("latest-seed")).unwrap();
        let (start, current) = (Instant::now(), &AtomicU64::new(self.seeds.start));
        let (mut tried, mut accepted, mut faults): (u64, u64, Vec<String>) = (0, 0, Vec::new());
        let mut slowest = (Duration::ZERO, 0);
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || self.watch(current, &ended));
            for seed in self.seeds.clone().take_while(|_| start.elapsed() < self.duration) {
                current.store(seed, Ordering::Relaxed);
                latest.write_all_at(format!("{seed}\n").as_bytes(), 0).unwrap();
                let (input, settings) = generate(&mut Rng::with_seed(seed));
                if self.seeds.end == self.seeds.start + 1 {
                    fs::write(self.path(seed), &input).unwrap();
                }
                let began = Instant::now();
                let outcome = catch_unwind(AssertUnwindSafe(|| judge(&input, settings)));
                (slowest, tried) = (slowest.max((began.elapsed(), seed)), tried + 1);
                match outcome.unwrap_or_else(|_| Err("a panic".into())) {
                    Ok(verdict) => accepted += u64::from(verdict == Verdict::Accepted),
                    Err(fault) => {
                        fs::write(self.path(seed), input).unwrap();
                        faults.push(format!("{}: {fault}", self.path(seed).display()));
                    }
                }
                if faults.len() == MOST_FAULTS {
                    break;
                }
            }
        });
        let (name, (time, seed)) = (self.name, slowest);
        println!("{name}: {tried} cases in {:.0?}, {accepted} accepted; seed {seed} took {time:.1?}", start.elapsed());
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        assert!(tried < 100 || accepted * 20 > tried, "only {accepted} of {tried} got past the checks");
    }

    fn watch(&self, current: &AtomicU64, ended: &mpsc::Receiver<()>) {
        loop {
            let seed = current.load(Ordering::Relaxed);
            if ended.recv_timeout(LONGEST_CASE) != Err(RecvTimeoutError::Timeout) {
                return;
            }
            if current.load(Ordering::Relaxed) == seed {
                // The test harness holds back what `eprintln` writes.
                let message = format!("{}: FUZZ_SEED={seed} hangs\n", self.name);
                std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes()).unwrap();
                std::process::exit(1);
            }
        }
    }
}
