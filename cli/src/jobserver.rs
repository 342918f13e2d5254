//! Shares the machine with the other jobs of a parallel make or cargo build.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use jobserver::{Acquired, Client, FromEnv, FromEnvErrorKind};

/// The job slots that are free at this moment, held until this is dropped.
pub struct Slots(Vec<Acquired>);

impl Slots {
    /// Gives nothing outside a parallel build. Call it with no file open.
    pub fn claim() -> Option<Slots> {
        // SAFETY: the descriptors named in the environment are taken over once, are never closed, and cannot be
        // confused with any of ours while we have no file open.
        static SERVER: LazyLock<FromEnv> = LazyLock::new(|| unsafe { Client::from_env_ext(true) });
        match &SERVER.client {
            Ok(client) => {
                let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
                Some(Slots((1..cores).map_while(|_| client.try_acquire().ok().flatten()).collect()))
            }
            Err(error) if matches!(error.kind(), FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) => None,
            // make 4.3 shares its slots only with recipes marked `+`, but the build is parallel all the same.
            Err(_) => Some(Slots(Vec::new())),
        }
    }

    /// One thread for the slot that the process was started in, and one for each slot claimed.
    pub fn threads(&self) -> NonZeroUsize {
        NonZeroUsize::MIN.saturating_add(self.0.len())
    }
}
