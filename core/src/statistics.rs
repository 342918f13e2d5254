//! Time per pass and allocation figures, summed over functions and threads.

use std::fmt;
use std::time::Duration;

/// What a compilation cost. `Display` prints it as a table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Statistics {
    /// Time per pass in pipeline order, when `Options::time_passes` is set. The names may change.
    pub passes: Vec<(&'static str, Duration)>,
    /// Functions compiled.
    pub functions: u64,
    /// Stores to spill slots.
    pub spills: u64,
    /// Loads from spill slots, those folded into their users included.
    pub reloads: u64,
    /// Constants and addresses computed again instead of being reloaded.
    pub recomputed: u64,
    /// Copies whose two ends got one register.
    pub moves_coalesced: u64,
    /// Copies between registers that are in the code.
    pub moves_left: u64,
    /// Rounds of colouring; one per function unless a round ends in an actual spill.
    pub rounds: u64,
    /// Functions too large to colour, which were scanned linearly instead.
    pub linear_scan_fallbacks: u64,
}

impl Statistics {
    #[doc(hidden)]
    pub fn add_time(&mut self, pass: &'static str, time: Duration) {
        match self.passes.iter_mut().find(|(name, _)| *name == pass) {
            Some((_, total)) => *total += time,
            None => self.passes.push((pass, time)),
        }
    }

    #[doc(hidden)]
    pub fn merge(&mut self, other: &Statistics) {
        for &(pass, time) in &other.passes {
            self.add_time(pass, time);
        }
        self.functions += other.functions;
        self.spills += other.spills;
        self.reloads += other.reloads;
        self.recomputed += other.recomputed;
        self.moves_coalesced += other.moves_coalesced;
        self.moves_left += other.moves_left;
        self.rounds += other.rounds;
        self.linear_scan_fallbacks += other.linear_scan_fallbacks;
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: Duration = self.passes.iter().map(|&(_, time)| time).sum();
        for (pass, time) in self.passes.iter().chain([&("total", total)]) {
            let share = 100.0 * time.as_secs_f64() / total.as_secs_f64().max(f64::MIN_POSITIVE);
            writeln!(formatter, "{pass:<26}{:>10.3} ms {share:>5.1}%", time.as_secs_f64() * 1e3)?;
        }
        for (name, count) in [
            ("functions", self.functions),
            ("spills", self.spills),
            ("reloads", self.reloads),
            ("recomputed", self.recomputed),
            ("moves coalesced", self.moves_coalesced),
            ("moves left", self.moves_left),
            ("rounds", self.rounds),
            ("fell back to linear scan", self.linear_scan_fallbacks),
        ] {
            writeln!(formatter, "{name:<26}{count:>10}")?;
        }
        Ok(())
    }
}
